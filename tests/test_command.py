"""The command, as a user types it."""

import json
import os
import pty
import signal
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import samefit as sf

ROOT = Path(__file__).parent.parent
RECIPE, PENGUINS = ROOT / "examples/penguins.yaml", ROOT / "data/penguins.csv"


def files(folder):
    return sorted(path.name for path in folder.iterdir())


def test_run_is_fit_then_transform(samefit, tmp_path):
    done = samefit("run", RECIPE, PENGUINS, "-o", "a.parquet", "--save", "a.json")
    assert done.stdout == ""
    assert "344 rows in, 344 out" in done.stderr
    assert "step 2 (impute): filled 19 values" in done.stderr
    assert samefit("fit", RECIPE, PENGUINS, "-o", "b.json", "--threads", 1, "--quiet").stderr == ""
    summary = json.loads(samefit("transform", "b.json", PENGUINS, "-o", "b.parquet", "--json").stdout)
    assert (summary["rows_in"], summary["rows_out"]) == (344, 344)
    fitted, out = sf.Recipe.from_yaml(RECIPE).fit_transform(PENGUINS)
    assert (tmp_path / "a.json").read_text() == (tmp_path / "b.json").read_text() == fitted.to_json()
    for name in ("a.parquet", "b.parquet"):
        assert pq.read_table(tmp_path / name).to_pydict() == out.to_pydict()
    assert (
        b"ln(coalesce(body_mass_g" in pq.read_schema(tmp_path / name).field("body_mass_g").metadata[b"samefit.formula"]
    )


def test_pipes(samefit, tmp_path):
    (tmp_path / "r.yaml").write_text("steps: [impute: {}]")
    assert samefit("run", "r.yaml", "-", "-o", "-", stdin="x,c\n1,a\n,a\n2,\n").stdout == "x,c\n1.0,a\n1.5,a\n2.0,a\n"


def test_explain(samefit):
    samefit("fit", RECIPE, PENGUINS, "-o", "fitted.json")
    assert "species = species  (target)" in samefit("explain", "fitted.json").stdout
    columns = json.loads(samefit("explain", "fitted.json", "--json").stdout)["columns"]
    assert next(c for c in columns if c["name"] == "body_mass_g")["learned"][0]["values"]["fill"] == 4050


def test_check_reports_every_problem_with_its_line(samefit, tmp_path):
    (tmp_path / "r.yaml").write_text(
        """steps:
  - log: {columns: body_mas_g}
  - scale: {columns: island}
  - scale: {methd: robust}

  - log: {columns: ratio}
  - derive:
      ratio: bill_length_mm / bill_dept_mm
      twice: ratio * 2
  - drop: [sex]
  - one_hot: {columns: sex}
  - onehot: {}
"""
    )
    lines = samefit("check", "r.yaml", PENGUINS, code=2).stderr.splitlines()
    expected = [
        ("error: 7 problems", ""),
        ("line 2, step 1", "Did you mean `body_mass_g`?"),
        ("line 3, step 2", "`island` is text"),
        ("line 4, step 3", "Did you mean `method`?"),
        ("line 6, step 4", "Step 5 (derive) makes it later"),
        ("line 7, step 5", "Did you mean `bill_depth_mm`?"),
        ("line 11, step 7", "step 6 (drop) removed it"),
        ("line 12, step 8", "Did you mean `one_hot`?"),
    ]
    for line, (start, words) in zip(lines, expected, strict=True):
        assert line.startswith(start) and words in line
    assert "island_*" in samefit("check", RECIPE, PENGUINS).stdout


def test_quarantine(samefit, tmp_path):
    (tmp_path / "r.yaml").write_text(
        "invalid: quarantine\nsteps: [filter: id > 1, require: amount >= 0, log: {columns: amount}]"
    )
    (tmp_path / "in.csv").write_text("id,amount\n1,5\n2,\n3,0\n4,1\n")
    assert "--rejects" in samefit("run", "r.yaml", "in.csv", "-o", "out.csv", code=2).stderr
    done = samefit("run", "r.yaml", "in.csv", "-o", "out.csv", "--rejects", "bad.parquet")
    assert "4 rows in, 1 out, 1 dropped, 2 rejected" in done.stderr
    rejects = pq.read_table(tmp_path / "bad.parquet").to_pydict()
    assert (rejects["id"], rejects["amount"]) == ([2, 3], [None, 0])
    assert "amount >= 0" in rejects["reason"][0] and "(log)" in rejects["reason"][1]


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (["run", "log.yaml", "late.parquet", "--save", "new.json"], "in 1 row; for example -1"),
        (["run", "log.yaml", "cut.parquet"], "cut.parquet"),
        (["run", "log.yaml", "absent.csv"], "absent.csv"),
        (["run", "scale.yaml", "empty.csv"], "no rows"),
        (["run", "late.parquet", "late.parquet"], "late.parquet"),
        (["run", "log.yaml", "one.csv", "--save", "./out.csv"], "Two outputs"),
        (["run", "log.yaml", "one.csv", "--save", "one.csv"], "one.csv"),
        (["transform", "log.json", "late.parquet"], "`x` has values"),
        (["transform", "cut.json", "one.csv"], "isn't a whole fitted file"),
        (["transform", "log.yaml", "one.csv"], "isn't a whole fitted file"),
    ],
)
def test_a_failure_leaves_every_file_as_it_was(samefit, tmp_path, args, words):
    texts = {
        "log.yaml": "steps: [log: {}]",
        "scale.yaml": "steps: [scale: {}]",
        "one.csv": "x\n1\n",
        "empty.csv": "x\n",
    }
    texts["log.json"] = sf.Recipe(sf.log()).fit(pa.table({"x": [1.0]})).to_json()
    texts |= {"cut.json": texts["log.json"][:50], "out.csv": "earlier"}
    for name, text in texts.items():
        (tmp_path / name).write_text(text)
    pq.write_table(pa.table({"x": [1.0] * 300_000 + [-1.0]}), tmp_path / "late.parquet", row_group_size=50_000)
    (tmp_path / "cut.parquet").write_bytes((tmp_path / "late.parquet").read_bytes()[:-20])
    before = files(tmp_path)
    assert words in samefit(*args, "-o", "out.csv", code=2).stderr
    assert files(tmp_path) == before
    assert {name: (tmp_path / name).read_text() for name in texts} == texts


def test_a_terminal_shows_progress_and_ctrl_c_leaves_nothing(tmp_path):
    (tmp_path / "r.yaml").write_text(json.dumps({"steps": [{"derive": {"x": "pow(x, 1.0001)"}}] * 100}))
    pq.write_table(pa.table({"x": pa.repeat(1.5, 30_000_000)}), tmp_path / "in.parquet", row_group_size=10_000)
    ours, theirs = pty.openpty()
    command = [Path(sys.executable).with_name("samefit"), "run", "r.yaml", "in.parquet", "-o", "out.parquet"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=theirs, env={**os.environ, "TERM": "xterm"}) as process:
        os.close(theirs)
        shown = b""
        while b"transforming" not in shown:
            shown += os.read(ours, 1000)
        process.send_signal(signal.SIGINT)
    os.close(ours)
    assert process.returncode == 130
    assert files(tmp_path) == ["in.parquet", "r.yaml"]


def test_bash_completes_commands_and_their_values(samefit):
    script = samefit("completions", "bash").stdout
    for words, expected in [("samefit expo", "export"), ("samefit export fitted.json --to du", "duckdb-sql")]:
        *_, before, last = words.split()
        ask = f"COMP_WORDS=({words}); COMP_CWORD={words.count(' ')}; _samefit samefit {last} {before}; echo $COMPREPLY"
        assert subprocess.check_output(["bash"], input=f"{script}\n{ask}", text=True).strip() == expected


def test_names_never_steer_the_terminal(samefit, tmp_path):
    (tmp_path / "rows.csv").write_text("a\x1b[2J,b\n,1\n2,2\n")
    (tmp_path / "fill.yaml").write_text("steps: [impute: {}]")
    (tmp_path / "typo.yaml").write_text("steps: [log: [missing]]")
    said = samefit("run", "fill.yaml", "rows.csv", "-o", "out.csv", "--save", "fitted.json").stderr
    for text in (
        said,
        samefit("explain", "fitted.json").stdout,
        samefit("check", "typo.yaml", "rows.csv", code=2).stderr,
    ):
        assert "\x1b" not in text
        assert "a\\u{1b}[2J" in text
