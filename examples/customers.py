"""Fits features of each customer's orders on Spark, then serves new orders with the batch's very numbers.

python examples/customers.py [online_retail.csv]
"""

import json
import os
import sys
import tempfile
from pathlib import Path
from urllib.request import Request, urlopen

import pandas as pd
import tables
from pyspark.sql import SparkSession

import samefit as sf

RECIPE = Path(__file__).with_suffix(".yaml")


def post(url, lines, key):
    body = lines.to_json(orient="records", date_format="iso").encode()
    with urlopen(Request(f"{url}/transform", body, {"Idempotency-Key": key})) as answer:
        return json.load(answer)


def main(spark, folder, path=None):
    lines = pd.read_csv(path or tables.retail(folder), nrows=50_000, dtype={"InvoiceNo": str, "StockCode": str})
    lines["InvoiceDate"] = pd.to_datetime(lines.InvoiceDate)
    # A DataFrame has no order, so each line gets a number that breaks ties.
    lines = lines.sort_values("InvoiceDate", kind="stable").assign(line=range(len(lines)))
    cut = lines.InvoiceDate.quantile(0.9)
    past, new = lines[lines.InvoiceDate < cut], lines[lines.InvoiceDate >= cut]
    past_file, new_file = str(folder / "past.parquet"), str(folder / "new.parquet")
    past.to_parquet(past_file, index=False, coerce_timestamps="us")
    new.to_parquet(new_file, index=False, coerce_timestamps="us")

    history = spark.read.parquet(past_file)
    fitted = sf.Recipe.from_yaml(RECIPE).fit(history)
    batch = fitted.transform(spark.read.parquet(new_file), history=history)
    batch = [row.asDict() for row in batch.orderBy("line").collect()]

    published = sf.store.publish(fitted, "customers", store=folder / "store")
    sf.store.materialize(published, history=past_file)  # serving starts where training ended
    with sf.serve(published, port=0) as server:
        orders = new.groupby("InvoiceNo", sort=False)
        answers = [row for number, order in orders for row in post(server.url, order, key=number)]
    served = sorted((row for row in answers if row is not None), key=lambda row: row["line"])

    print(f"{published} served {len(served):,} of {len(new):,} lines. Equal to Spark's batch: {served == batch}")
    return dict(fitted=fitted, batch=batch, served=served)


if __name__ == "__main__":
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    local = {"spark.driver.host": "127.0.0.1", "spark.ui.enabled": "false", "spark.sql.shuffle.partitions": "4"}
    builder = SparkSession.builder.master("local[2]").config(map=local)
    with builder.getOrCreate() as spark, tempfile.TemporaryDirectory() as folder:
        main(spark, Path(folder), *sys.argv[1:])
