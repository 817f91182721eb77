"""The example that fits on Spark serves what Spark's batch gives."""

import pandas as pd
from example_runs import example


def test_served_lines_equal_the_batch(spark, tmp_path):
    result = example("customers").main(spark, tmp_path)
    new = pd.read_parquet(tmp_path / "new.parquet")
    bought = new[new.CustomerID.notna() & (new.Quantity > 0) & (new.UnitPrice > 0)]
    assert 100 < len(bought) < len(new)
    assert [row["line"] for row in result["served"]] == list(bought.line)
    assert result["served"] == result["batch"]

    # They agree because both read the history: without it, the same lines get other features.
    forgetful = result["fitted"].transform(new, history=False)
    assert list(forgetful.orders) != [row["orders"] for row in result["served"]]
