"""Times `aggregate` and `asof_join` beside Polars and DuckDB, and measures the peak memory of a spilled run.

    python benchmarks/history.py [aggregate] [asof_join] [spill]

Each timed job first checks that samefit's numbers agree with Polars's. Exits 1 if samefit is slower than a peer, or
if the peak is over 1.3 GB.
"""

import datetime as dt
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

import samefit as sf

sys.path.insert(0, str(Path(__file__).with_name("yardstick")))
from run import COMMAND, Result, agree, race
from workloads import Orders

ENTITIES = (10, 1_000_000)
AS_OF = dt.datetime(2024, 10, 1)


def aggregate(entities: int, rounds: int = 3) -> Result:
    orders = Orders(users=entities).data()
    frame, month = pl.from_arrow(orders), AS_OF - dt.timedelta(days=30)
    features = {
        "orders": {"count": "amount"},
        "mean": {"mean": "amount"},
        "largest": {"max": "amount"},
        "spent_30d": {"sum": "amount", "span": "30d"},
        "latest": {"last": "amount"},
    }
    fitted = sf.Recipe(sf.aggregate(by="user_id", time="ts", features=features)).fit(frame, as_of=AS_OF)

    def polars() -> pl.DataFrame:
        amount, ts = pl.col("amount"), pl.col("ts")
        recent, seen = pl.when(ts > month).then(amount), pl.when(amount.is_not_null()).then(ts)
        results = [amount.count(), amount.mean(), amount.max(), recent.sum(), amount.max_by(seen)]
        named = dict(zip(features, results, strict=True))
        return frame.lazy().filter(ts <= AS_OF).group_by("user_id").agg(**named).collect()

    def duck() -> pa.Table:
        return duckdb.sql(
            f"""select user_id, count(amount), avg(amount), max(amount), sum(amount) filter (ts > '{month}'),
                       arg_max(amount, ts)
                from orders where ts <= '{AS_OF}' group by user_id"""
        ).to_arrow_table()

    def ours() -> pl.DataFrame:
        return fitted.transform(frame, as_of=AS_OF)

    duckdb.register("orders", orders)
    agree(*(out.sort("user_id").fill_null(0).to_numpy() for out in (ours(), polars())), 1e-9)
    return Result(f"aggregate, {entities:,} entities", race(rounds, samefit=ours, polars=polars, duckdb=duck), target=1)


def asof_join(entities: int, rounds: int = 2) -> Result:
    """Neither side is in order. DuckDB is spared giving the rows back in theirs."""
    orders = Orders(users=entities).data()
    scores = Orders(rows=2_000_000, users=entities, seed=3).data().rename_columns(["user_id", "ts", "score"])
    frame, table = pl.from_arrow(orders), pl.from_arrow(scores)
    fitted = sf.Recipe(sf.asof_join("scores", by="user_id", time="ts")).fit(frame, tables={"scores": table})

    def polars() -> pl.DataFrame:
        left, right = frame.lazy().with_row_index("row").sort("ts"), table.lazy().sort("ts")
        return left.join_asof(right, on="ts", by="user_id", check_sortedness=False).sort("row").drop("row").collect()

    def duck() -> pa.Table:
        return duckdb.sql(
            "select orders.*, score from orders asof left join scores using (user_id, ts)"
        ).to_arrow_table()

    def ours() -> pl.DataFrame:
        return fitted.transform(frame, tables={"scores": table})

    duckdb.register("orders", orders)
    duckdb.register("scores", scores)
    assert ours().equals(polars())
    return Result(f"asof_join, {entities:,} entities", race(rounds, samefit=ours, polars=polars, duckdb=duck), target=1)


def events(rows: int, step: int = 1_000_000) -> Iterator[pa.Table]:
    """One user has half of the rows, and a million others share the rest."""
    for seed in range(rows // step):
        orders = Orders(rows=step, users=2_000_000, seed=seed).data()
        yield orders.set_column(0, "user_id", pa.array(np.maximum(orders["user_id"].to_numpy() - 1_000_000, 0)))


def spill(rows: int = 60_000_000) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        source, recipe, output = (Path(folder, name) for name in ("in.parquet", "recipe.yaml", "out.parquet"))
        with pq.ParquetWriter(source, Orders(rows=1).data().schema, use_dictionary=False) as writer:
            for table in events(rows):
                writer.write_table(table)
        recipe.write_text(json.dumps(Orders().recipe()))
        start = time.perf_counter()
        command = subprocess.Popen([COMMAND, "run", recipe, source, "-o", output, "--memory", "1GB", "--quiet"])
        _, status, usage = os.wait4(command.pid, 0)
        assert status == 0 and pq.read_metadata(output).num_rows == rows
    peak, cpu = usage.ru_maxrss * 1024 / 1e9, usage.ru_utime + usage.ru_stime
    print(f"spill: {rows:,} events in {time.perf_counter() - start:.0f} s ({cpu:.0f} s of CPU), peak {peak:.2f} GB")
    return peak < 1.3


if __name__ == "__main__":
    names = sys.argv[1:] or ["aggregate", "asof_join", "spill"]
    met = ["spill" not in names or spill()]
    for job in (job for job in (aggregate, asof_join) if job.__name__ in names):
        for result in map(job, ENTITIES):
            print(result, flush=True)
            met.append(result.ratio >= result.target)
    sys.exit(not all(met))
