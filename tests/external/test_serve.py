"""Real orders, replayed through the service in order of time, get the batch's output bit for bit."""

import os
from pathlib import Path

import polars as pl
import pyarrow as pa
import pytest
from serving import replay

import samefit as sf

BY_CUSTOMER = {
    "lines": {"count": "InvoiceNo"},
    "mean_6": {"mean": "amount", "rows": 6},
    "spent_30d": {"sum": "amount", "span": "30d"},
    "spread": {"std": "amount", "span": "90d", "current": False},
    "typical": {"median": "amount"},
    "products_7d": {"distinct": "StockCode", "span": "7d"},
    "most_settled": {"max": "amount", "delay": "2d"},
    "before": {"lag": "Description"},
    "waited": {"since": "InvoiceNo"},
}
RECIPE = sf.Recipe(
    sf.derive(amount="if(Quantity > 0, Quantity * UnitPrice, null)"),
    sf.fill("Description", by="StockCode", order_by="InvoiceDate"),
    sf.filter("UnitPrice > 0"),
    sf.window(by="CustomerID", order_by="InvoiceDate", features=BY_CUSTOMER),
    # One country has most of the rows, so its frame holds tens of thousands.
    sf.window(by="Country", order_by="InvoiceDate", features={"market": {"mean": "spent_30d", "span": "30d"}}),
    sf.drop("InvoiceDate", "StockCode", "Country", "CustomerID"),
    sf.impute({"type": "number"}),
    sf.log(["amount", "spent_30d", "waited"], kind="log1p"),
    sf.frequency(["Description", "before"]),
    sf.scale(),
    keep="InvoiceNo",
)


@pytest.fixture(scope="module")
def orders():
    """The rows in order of time, the fitted recipe, and the batch's output."""
    path = Path(os.environ["SAMEFIT_DATA"]) / "online_retail.csv.gz"
    frame = pl.from_arrow(sf.Recipe().fit_transform(path)[1]).sort("InvoiceDate", maintain_order=True)
    assert len(frame) == 541_909
    return frame, *RECIPE.fit_transform(frame)


@pytest.mark.parametrize("how", ["embedded", "two servers", "materialized"])
def test_a_replay_gives_the_batch_output(how, orders, serve, samefit, tmp_path, request):
    frame, fitted, expected = orders
    fitted.save(tmp_path / "fitted.json")
    args = ["--state", request.getfixturevalue("redis").url] if how == "two servers" else []
    start = len(frame) // 2 if how == "materialized" else 0
    if start:
        frame[:start].write_parquet(tmp_path / "past.parquet")
        samefit("store", "materialize", "fitted.json", "past.parquet")
    clients = [serve("fitted.json", *args).client() for _ in range(2 if args else 1)]
    done = len(frame[:start].filter(pl.col("UnitPrice") > 0))
    for part in frame[start:].with_columns(pl.col("InvoiceDate").cast(pl.String)).iter_slices(50_000):
        rows = part.to_dicts()
        answers = replay(clients, rows[:100], 1) + replay(clients, rows[100:], 1000)
        assert [answer is None for answer in answers] == [row["UnitPrice"] <= 0 for row in rows]
        served = pa.Table.from_pylist([answer for answer in answers if answer])
        wanted = expected[done : done + len(served)]
        assert served.column_names == wanted.columns and served["InvoiceNo"].to_pylist() == list(wanted["InvoiceNo"])
        for name in fitted.feature_names:
            assert served[name].to_numpy().tobytes() == wanted[name].to_numpy().tobytes(), name
        done += len(served)
    assert done == len(expected)
