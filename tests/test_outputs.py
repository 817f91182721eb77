"""Outputs appear whole or not at all, and never in place of an input."""

import os
import resource
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from lakes import COMMAND, command, recipe_file, succeed, write


def test_an_output_never_replaces_or_joins_an_input(tmp_path):
    source, recipe = write(tmp_path / "in" / "a.parquet", {"n": [1]}), recipe_file(tmp_path)
    outside = write(tmp_path / "far" / "b.parquet", {"n": [2]})
    (tmp_path / "soft.parquet").symlink_to(source)
    (tmp_path / "hard.parquet").hardlink_to(source)
    (tmp_path / "alias").symlink_to(tmp_path / "in")
    (tmp_path / "in" / "linked").symlink_to(tmp_path / "far")
    before = {path: path.read_bytes() for path in (source, outside)}
    for given, output in [
        ("in/a.parquet", "in/../in/a.parquet"),
        ("in/a.parquet", "soft.parquet"),
        ("in/a.parquet", "hard.parquet"),
        ("in", "alias/new.parquet"),
        ("alias/", "in/new.csv"),
        ("in/*.parquet", "in/new.parquet"),
        ("in", "far/b.parquet"),
        ("in", "far/new.parquet"),
    ]:
        done = command("run", recipe, given, "-o", output, cwd=tmp_path)
        assert (done.returncode, "the input" in done.stderr) == (2, True), (given, output, done.stderr)
    assert {path: path.read_bytes() for path in before} == before
    succeed("run", recipe, "./*.parquet", "-o", "new.csv", cwd=tmp_path)


def test_outputs_have_usual_permissions_and_follow_links(tmp_path):
    source, recipe = write(tmp_path / "in.parquet", {"n": [1]}), recipe_file(tmp_path)
    out, link = tmp_path / "out.csv", tmp_path / "link.csv"
    succeed("run", recipe, source, "-o", out, umask=0o027)
    assert out.stat().st_mode & 0o777 == 0o640
    out.write_text("earlier")
    out.chmod(0o600)
    link.symlink_to(out)
    succeed("run", recipe, source, "-o", link)
    assert (link.is_symlink(), out.read_text(), out.stat().st_mode & 0o777) == (True, "n\n1\n", 0o600)
    assert "folder doesn't exist" in command("run", recipe, source, "-o", tmp_path / "no" / "out.csv").stderr


@pytest.fixture
def overwriting(tmp_path):
    """The arguments of a long job, whose outputs are there already."""
    source = write(tmp_path / "in.parquet", {f"c{n}": np.random.default_rng(n).normal(size=10**6) for n in range(4)})
    (tmp_path / "out").mkdir()
    outputs = [tmp_path / "out" / "table.parquet", tmp_path / "out" / "fitted.json"]
    for path in outputs:
        path.write_text("earlier")
    yield ["run", recipe_file(tmp_path), source, "-o", outputs[0], "--save", outputs[1], "--threads", "1"]
    assert {path: path.read_bytes() for path in (tmp_path / "out").iterdir()} == dict.fromkeys(outputs, b"earlier")


def test_a_write_that_fails_leaves_the_earlier_outputs(overwriting):
    done = command(*overwriting, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (10**7, 10**7)))
    assert (done.returncode, "Can't write" in done.stderr, "File too large" in done.stderr) == (2, True, True)


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_stopping_in_mid_write_leaves_the_earlier_outputs(overwriting, stop):
    quiet = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    with subprocess.Popen([*COMMAND, *overwriting], stderr=subprocess.DEVNULL, env=quiet) as job:
        while int(Path(f"/proc/{job.pid}/io").read_text().split()[3]) < 10**6:
            assert job.poll() is None
            time.sleep(0.0002)
        job.send_signal(stop)
    assert job.returncode != 0
