"""Features of real orders agree with DuckDB's."""

import os
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pytest

import samefit as sf

FUNCTIONS = {
    "mean": "avg(x) {}",
    "sum": "sum(x) {}",
    "count": "count(x) {}",
    "min": "min(x) {}",
    "max": "max(x) {}",
    "std": "stddev_samp(x) {}",
    "median": "median(x) {}",
    "distinct": "count(distinct x) {}",
    "first": "arg_min(x, place) {}",
    "last": "arg_max(x, place) {}",
}
# `place` is the time in microseconds plus the line. Times are whole minutes, so that orders ties and moves no edge.
MINUTE, DAY = 60 * 10**6, 86_400 * 10**6
FRAMES = [
    ({}, "rows unbounded preceding"),
    ({"rows": 6}, "rows 5 preceding"),
    ({"rows": 6, "current": False}, "rows between 5 preceding and 1 preceding"),
    ({"span": "30d"}, f"range {30 * DAY - MINUTE // 2} preceding"),
    ({"delay": "2d"}, f"range between unbounded preceding and {2 * DAY + MINUTE // 2} preceding"),
    ({"whole": True}, "rows between unbounded preceding and unbounded following"),
]


@pytest.fixture(scope="module")
def orders():
    path = Path(os.environ["SAMEFIT_DATA"]) / "online_retail.csv.gz"
    steps = [sf.derive(user="CustomerID", ts="InvoiceDate", x="if(Quantity > 0, Quantity * UnitPrice, null)")]
    table = sf.Recipe(*steps, sf.select("user", "ts", "x"), sf.drop_missing("user")).fit_transform(path)[1]
    lines = np.arange(len(table))
    table = table.append_column("place", pa.array(table["ts"].cast(pa.int64()).to_numpy() + lines))
    duckdb.register("orders", table)
    return table


def agree(ours, theirs):
    for name in theirs.column_names:
        got, want = (table[name].cast(pa.float64()).to_numpy() for table in (ours, theirs))
        np.testing.assert_allclose(got, want, rtol=1e-9, atol=1e-6, err_msg=name)


def compare(orders, features, queries):
    _, ours = sf.Recipe(sf.window(by="user", order_by="ts", features=features)).fit_transform(orders)
    columns = ", ".join(f'{query} as "{name}"' for name, query in queries.items())
    agree(ours.sort_by("place"), duckdb.sql(f"select {columns} from orders order by place").to_arrow_table())


@pytest.mark.parametrize(("frame", "sql"), FRAMES, ids=[str(frame) for frame, _ in FRAMES])
def test_each_function_of_each_frame(orders, frame, sql):
    over = f"over (partition by user order by place {sql})"
    features = {name: {name: "x", **frame} for name in FUNCTIONS}
    compare(orders, features, {name: query.format(over) for name, query in FUNCTIONS.items()})


def test_lag_diff_and_since(orders):
    over = "over (partition by user order by place rows between unbounded preceding and 1 preceding)"
    queries = {
        "lag": f"lag(x, 2) {over}",
        "diff": f"x - lag(x) {over}",
        "since": f"epoch(ts - max(ts) filter (x is not null) {over})",
    }
    compare(orders, {"lag": {"lag": "x", "n": 2}, "diff": {"diff": "x"}, "since": {"since": "x"}}, queries)


@pytest.mark.parametrize("names", [list(FUNCTIONS), ["sum", "mean", "count", "min", "max", "first", "last"]], ids=len)
def test_customers_as_of_a_day(orders, names):
    step = sf.aggregate(by="user", time="ts", features={name: {name: "x", "span": "90d"} for name in names})
    _, ours = sf.Recipe(step).fit_transform(orders, as_of="2011-09-01")
    recent = "filter (ts > '2011-06-03')"
    columns = ", ".join(f'{FUNCTIONS[name].format(recent)} as "{name}"' for name in names)
    query = f"select user, {columns} from orders where ts <= '2011-09-01' group by user order by user"
    agree(ours, duckdb.sql(query).to_arrow_table())
