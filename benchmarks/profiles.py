"""Times `profile` beside the same figures from Polars and DuckDB, and measures how it grows with columns and rows.

    python benchmarks/profiles.py [memory] [parquet] [wide] [peak]

Polars makes its quickest histogram, of equal bins, and DuckDB is given the edges. Both skip all that `profile` finds
about gaps. Each timed job first checks that the figures agree.
Exits 1 if samefit is under twice as fast, or if its time or memory grows too quickly.
"""

import sys
import tempfile
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

import samefit as sf

sys.path.insert(0, str(Path(__file__).with_name("yardstick")))
from race import Command
from run import Result, race
from workloads import Table

SHARES = [0.01, 0.05, 0.25, 0.5, 0.75, 0.95, 0.99]
JOB = Table()
TEXT = JOB.few + JOB.many


def polars(frame: pl.LazyFrame) -> list[pl.DataFrame]:
    def numbers(name: str) -> pl.LazyFrame:
        x = pl.col(name)
        return frame.select(
            null=x.null_count(),
            nan=x.is_nan().sum(),
            infinite=x.is_infinite().sum(),
            zeros=(x == 0).sum(),
            negatives=(x < 0).sum(),
            min=x.min(),
            max=x.max(),
            mean=x.mean(),
            deviation=x.std(ddof=0),
            skewness=x.skew(),
            quantiles=x.quantile(SHARES, "linear"),
            histogram=x.hist(bin_count=25).implode(),
        )

    def levels(name: str) -> pl.LazyFrame:
        counts = frame.group_by(name).len().drop_nulls().sort("len", descending=True)
        rows = pl.col("len")
        cover = (rows.cum_sum() < 0.8 * rows.sum()).sum() + 1
        return counts.select(distinct=pl.len(), cover_80=cover, top=pl.struct(name, "len").head(10).implode())

    return pl.collect_all([*map(numbers, JOB.numeric), *map(levels, TEXT)])


def duck(relation: duckdb.DuckDBPyRelation, edges: dict[str, list[float]]) -> list[object]:
    figures = ", ".join(
        f"""count({x}), count_if(isnan({x})), count_if(isinf({x})), count_if({x} = 0), count_if({x} < 0), min({x}),
            max({x}), avg({x}), stddev_pop({x}), skewness({x}), quantile_cont({x}, {SHARES}),
            histogram({x}, {edges[x][1:]}::double[])"""
        for x in JOB.numeric
    )
    counts = "select {0}, count(*) n from t where {0} is not null group by 1"
    running = "select *, sum(n) over (order by n desc rows unbounded preceding) c, sum(n) over () total from counts"
    summary = "count(*), count_if(c < 0.8 * total) + 1, arg_max({0}, n, 10)"
    levels = f"with counts as ({counts}) select {summary} from ({running})"
    queries = [f"select {figures} from t", *(levels.format(name) for name in TEXT)]
    return [relation.query("t", query).fetchall() for query in queries]


def timed(name: str, data: object, frame: pl.LazyFrame, relation: duckdb.DuckDBPyRelation) -> bool:
    ours = sf.profile(data).columns
    edges = {name: ours[name]["numbers"]["histogram"]["edges"] for name in JOB.numeric}
    for column, theirs in zip(JOB.numeric + TEXT, polars(frame), strict=True):
        found = ours[column] | ours[column].get("numbers", {})
        found["quantiles"] = list(found.get("quantiles", {}).values())
        for figure in set(theirs.columns) - {"top", "histogram"}:
            np.testing.assert_allclose(found[figure], theirs[figure][0], rtol=1e-9, err_msg=f"{figure} of {column}")
    seconds = race(4, samefit=lambda: sf.profile(data), polars=lambda: polars(frame))
    result = Result(name, seconds | race(1, duckdb=lambda: duck(relation, edges)), target=2)
    print(result, flush=True)
    return result.ratio >= result.target


def memory() -> bool:
    table = JOB.data()
    frame = pl.from_arrow(table)
    return timed("memory", frame, frame.lazy(), duckdb.from_arrow(table))


def parquet() -> bool:
    with tempfile.TemporaryDirectory() as folder:
        path = f"{folder}/table.parquet"
        pl.from_arrow(JOB.data()).write_parquet(path)
        return timed("parquet", path, pl.scan_parquet(path), duckdb.read_parquet(path))


def wide(rows: int = 10_000) -> bool:
    """Every column has gaps, and a tenth are text."""
    rng, seconds = np.random.default_rng(1), {}
    for width in (500, 5000):
        values = (rng.choice(list("abcde"), rows) if at % 10 == 0 else rng.normal(size=rows) for at in range(width))
        table = pa.table({f"c{at}": pa.array(x, mask=rng.random(rows) < 0.1) for at, x in enumerate(values)})
        seconds[width] = race(2, samefit=lambda table=table: sf.profile(table))["samefit"]
        print(f"wide: {width} columns of {rows:,} rows in {seconds[width]:.2f} s", flush=True)
    return seconds[5000] < 15 * seconds[500]


def peak() -> bool:
    """Of the command, on a unique id as an integer and as text, and a float."""
    rng, peaks, step = np.random.default_rng(1), [], 1_000_000
    for rows in (10 * step, 40 * step):
        with tempfile.TemporaryDirectory() as folder:
            path, schema = f"{folder}/ids.parquet", pa.schema({"id": "int64", "code": "string", "x": "float64"})
            with pq.ParquetWriter(path, schema) as writer:
                for start in range(0, rows, step):
                    ids = pa.array(np.arange(start, start + step))
                    writer.write_table(pa.table([ids, ids.cast("string"), rng.normal(size=step)], schema))
            peaks.append(Command("profile", path, "--memory", "200MB").peak_memory())
        print(f"peak: {peaks[-1]:.0f} MB for {rows:,} rows", flush=True)
    return peaks[1] < 1.3 * peaks[0]


if __name__ == "__main__":
    jobs = [job for job in (peak, memory, parquet, wide) if job.__name__ in sys.argv[1:] or len(sys.argv) == 1]
    sys.exit(not all([job() for job in jobs]))
