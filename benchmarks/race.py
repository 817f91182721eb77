"""Times one job through each of samefit's interfaces, beside its peers."""

import gc
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import cache
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
import peers
import polars as pl
import polars.testing
import pyarrow as pa
import pyarrow.parquet as pq

import samefit as sf

Runners = dict[str, Callable[[], object]]


class Command:
    def __init__(self, *args: object) -> None:
        self.args = [os.environ.get("SAMEFIT", Path(sys.executable).with_name("samefit")), *map(str, args), "--quiet"]

    def __call__(self) -> None:
        # 1 is a finding.
        assert subprocess.run(self.args, stdout=subprocess.DEVNULL, check=False).returncode in (0, 1), self.args

    def peak_memory(self) -> int:
        """A child starts with its parent's peak, so a small process stands between."""
        measure = (
            "import os, subprocess as s, sys; print(os.wait4(s.Popen(sys.argv[1:], stdout=-3).pid, 0)[2].ru_maxrss)"
        )
        return int(subprocess.check_output([sys.executable, "-S", "-c", measure, *self.args])) // 1024


@dataclass
class Job:
    """A recipe and a table, and the same work as each peer would do it."""

    recipe: sf.Recipe
    data: pa.Table
    polars: Callable[[pl.DataFrame], pl.DataFrame] | None = None
    pandas: Callable[[pd.DataFrame], pd.DataFrame] | None = None
    sklearn: Callable[[np.ndarray], object] | None = None
    compared: bool = True
    """False where Polars's version gives other numbers, such as another hash's."""
    object_columns: bool = False
    files: int = 1

    def check(self) -> None:
        if self.polars and self.compared:
            frame = pl.from_arrow(self.data)
            ours, theirs = self.recipe.fit_transform(frame)[1], self.polars(frame)
            polars.testing.assert_frame_equal(
                ours, theirs, check_dtypes=False, check_column_order=False, rel_tol=1e-6, abs_tol=1e-6
            )

    def by_polars(self, read: Callable[[], pl.DataFrame], write: Callable[[pl.DataFrame], object]) -> Runners:
        return {"Polars": lambda: write(self.polars(read()))} if self.polars else {}

    def by_sklearn(self) -> Runners:
        """scikit-learn is given the matrix that suits it best."""
        matrix = pl.from_arrow(self.data).to_numpy() if self.sklearn else None
        return {"scikit-learn": lambda: self.sklearn(matrix)} if self.sklearn else {}


@cache
def scratch() -> tempfile.TemporaryDirectory:
    return tempfile.TemporaryDirectory()


def saved(job: Job) -> Path:
    folder, rows = Path(tempfile.mkdtemp(dir=scratch().name), "in"), -(-len(job.data) // job.files)
    folder.mkdir()
    for start in range(0, len(job.data), rows):
        pq.write_table(job.data.slice(start, rows), folder / f"{start:012}.parquet", row_group_size=250_000)
    return folder


def through_polars(job: Job) -> Runners:
    frame = pl.from_arrow(job.data, rechunk=False)
    theirs = job.by_polars(lambda: frame, lambda out: out) | job.by_sklearn()
    return {"samefit": lambda: job.recipe.fit_transform(frame), **theirs}


def through_arrow(job: Job) -> Runners:
    theirs = job.by_polars(lambda: pl.from_arrow(job.data), pl.DataFrame.to_arrow) | job.by_sklearn()
    return {"samefit": lambda: job.recipe.fit_transform(job.data), **theirs}


def through_pandas(job: Job) -> Runners:
    frame = job.data.to_pandas()
    if job.object_columns:
        frame = frame.astype(dict.fromkeys(frame.select_dtypes(exclude="number"), object))
    theirs = job.by_polars(lambda: pl.from_pandas(frame), pl.DataFrame.to_pandas) | job.by_sklearn()
    theirs |= {"pandas": lambda: job.pandas(frame)} if job.pandas else {}
    return {"samefit": lambda: job.recipe.fit_transform(frame), **theirs}


def through_command(job: Job) -> Runners:
    """Parquet to Parquet. The peers are spared starting a process."""
    source = saved(job)
    recipe, ours, theirs = (source.with_name(name) for name in ("recipe.yaml", "ours.parquet", "theirs.parquet"))
    recipe.write_text(json.dumps(job.recipe.to_dict()))
    return {
        "samefit": Command("run", recipe, source, "-o", ours),
        **job.by_polars(lambda: pl.read_parquet(source), lambda out: out.write_parquet(theirs, compression="snappy")),
    }


def through_row(job: Job) -> Runners:
    """One dict in, one out. Polars is spared the statistics of all other rows."""
    fitted, row = job.recipe.fit(job.data), job.data.drop_null().slice(0, 1).to_pylist()[0]
    theirs = job.by_polars(lambda: pl.DataFrame([row]), pl.DataFrame.to_dicts)
    return {"samefit": lambda: fitted.transform_one(row), **theirs}


@cache
def spark():
    return peers.local_spark()


def through_spark(job: Job) -> Runners:
    """The transform alone, beside the same in Spark's own SQL, which never leaves the JVM."""
    fitted, frame = job.recipe.fit(job.data), spark().read.parquet(str(saved(job)))
    frame.createOrReplaceTempView("input")

    def drain(rows) -> None:
        rows.write.format("noop").mode("overwrite").save()

    runners = {"samefit": lambda: drain(fitted.transform(frame, in_sample=True))}
    try:
        query = sf.export(fitted, to="spark-sql")
    except sf.Error:
        return runners
    return runners | {"Spark SQL": lambda: drain(spark().sql(query))}


INTERFACES = {
    "command": through_command,
    "pandas": through_pandas,
    "polars": through_polars,
    "arrow": through_arrow,
    "spark": through_spark,
    "row": through_row,
}


def best_time(run: Callable[[], object], budget: float) -> float:
    """The quickest of as many runs as start within `budget` seconds, and of at least two."""
    times, end = [], time.perf_counter() + budget
    while (start := time.perf_counter()) < end or len(times) < 2:
        run()
        times.append(time.perf_counter() - start)
    return min(times)


def peak_memory(make: Callable[[], Job], interface: str, runner: str) -> int:
    """The megabytes that one run takes beyond its input, in a new process. Linux only."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(_peak_here, make, interface, runner).result()


def _peak_here(make: Callable[[], Job], interface: str, runner: str) -> int:
    def kilobytes(name: str) -> int:
        return int(Path("/proc/self/status").read_text().split(f"{name}:")[1].split()[0])

    run = INTERFACES[interface](make())[runner]
    gc.collect()
    pa.default_memory_pool().release_unused()
    if isinstance(run, Command):
        return run.peak_memory()
    Path("/proc/self/clear_refs").write_text("5")
    before = kilobytes("VmRSS")
    run()
    return (kilobytes("VmHWM") - before) // 1024


def shown(seconds: float) -> str:
    return f"{1000 * seconds:,.0f}" if seconds >= 0.1 else f"{1000 * seconds:.3g}"


def race(jobs: dict[str, Callable[[], Job]], interfaces: list[str], budget: float, peaks: bool) -> bool:
    """Prints a line for each job and interface. Says whether samefit was the fastest in all."""
    print("| Job | Rows | Through | samefit, ms | Best peer | ms | Times as fast |" + " MB | Peer's MB |" * peaks)
    print("|---|--:|---|--:|---|--:|--:|" + "--:|--:|" * peaks)
    wins = []
    for name, make in jobs.items():
        job = make()
        job.check()
        for interface in interfaces:
            times = {runner: best_time(run, budget) for runner, run in INTERFACES[interface](job).items()}
            ours, peer = times.pop("samefit"), min(times, key=times.get, default=None)
            cells = [name, f"{len(job.data):,}", interface, shown(ours)]
            cells += [peer, shown(times[peer]), f"{times[peer] / ours:.2f}"] if peer else [""] * 3
            if peaks:
                # Spark's memory is the JVM's, which is set.
                is_local = interface != "spark"
                cells += [peak_memory(make, interface, who) if who and is_local else "" for who in ("samefit", peer)]
            print("| " + " | ".join(map(str, cells)) + " |", flush=True)
            wins.append(peer is None or ours <= times[peer])
    return all(wins)
