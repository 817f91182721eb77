"""The online retail table on Spark."""

import os
from pathlib import Path

import pytest
from spark import sessions

import samefit as sf

RECIPE = sf.Recipe(
    sf.filter("Quantity > 0 and UnitPrice > 0"),
    sf.derive(amount="Quantity * UnitPrice", hour="hour(InvoiceDate)"),
    sf.impute("CustomerID", by="Country"),
    sf.impute("Description"),
    sf.log("amount", kind="log1p"),
    sf.scale(["amount", "Quantity"]),
    sf.scale("UnitPrice", method="robust"),
    sf.one_hot("Country", max_levels=5),
    sf.ordinal("StockCode"),
    sf.frequency("Description"),
    keep=["InvoiceNo"],
)


@pytest.fixture(scope="module")
def retail():
    """The table on Spark, and its local fitted file and output."""
    data = sf.Recipe(sf.filter("true")).fit_transform(Path(os.environ["SAMEFIT_DATA"], "online_retail.csv.gz"))[1]
    fitted, output = RECIPE.fit_transform(data)
    with sessions.session() as spark:
        yield sessions.to_spark(spark, data), fitted.to_json(), output


@pytest.mark.parametrize("partitions", [1, 7, 64])
def test_any_partitions_give_the_local_file_and_output(retail, partitions):
    frame, file, output = retail
    fitted, got = RECIPE.fit_transform(sessions.skewed(frame, partitions))
    assert fitted.to_json() == file
    sessions.assert_same(got, output)
