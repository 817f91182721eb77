"""However Spark cuts a table up, the fitted file and the output are the local ones."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from contract import table
from pyspark import TaskContext
from sessions import assert_same, rows, skewed, to_spark, written

import samefit as sf

FLIGHTS = Path(__file__).parents[2] / "data/flights.csv.gz"
RECIPE = sf.Recipe(
    sf.select(["dep_delay", "air_time", "distance", "carrier", "origin", "tailnum", "time_hour"]),
    sf.filter("distance > 100"),
    sf.derive(local_hour="hour(time_hour)"),
    sf.impute("air_time", by="origin"),
    sf.impute("dep_delay", indicator=True),
    sf.log("dep_delay", kind="signed"),
    sf.scale(["dep_delay", "air_time"]),
    sf.scale("distance", method="robust"),
    sf.one_hot("carrier", min_count=20_000),
    sf.ordinal("tailnum", order="frequency"),
    timezone="America/New_York",
)


@pytest.fixture(scope="module")
def flights(spark):
    """The table, the same on Spark, its fitted file and its output."""
    data = sf.Recipe(sf.select(RECIPE.to_dict()["steps"][0]["select"])).fit_transform(FLIGHTS)[1]
    fitted, output = RECIPE.fit_transform(data)
    return data, to_spark(spark, data), fitted.to_json(), output


@pytest.mark.parametrize("partitions", [1, pytest.param(7, marks=pytest.mark.portable), 64])
def test_flights(flights, partitions):
    _, frame, file, output = flights
    fitted, got = RECIPE.fit_transform(skewed(frame, partitions))
    assert fitted.to_json() == file
    assert_same(got, output)


@pytest.mark.portable
def test_flights_as_files(spark, flights):
    data, _, file, output = flights
    fitted, got = RECIPE.fit_transform(sf.spark.files(spark, written(data, row_group_size=30_000)))
    assert fitted.to_json() == file
    assert_same(got, output, in_order=True)


def test_partitions_with_ranges_of_their_own_cost_scans_and_not_the_answer(spark):
    frame = spark.range(0, 600_001, 1, 5).selectExpr("sqrt(id) as x")
    fitted = sf.Recipe(sf.scale(method="robust")).fit(frame)
    low, middle, high = np.quantile(np.sqrt(np.arange(600_001)), [0.25, 0.5, 0.75])
    assert fitted.transform_one({"x": 1000.0}) == {"x": (1000 - middle) / (high - low)}


@pytest.mark.portable
def test_a_task_that_fails_and_is_retried_changes_nothing(spark, tmp_path):
    data, failures = table(25_000), tmp_path / "failures"

    def fail_once(batches):
        yield from batches
        if TaskContext.get().attemptNumber() == 0:
            with failures.open("a") as file:
                file.write("x")
            raise RuntimeError("this task fails once")

    recipe = sf.Recipe(sf.select(["amount", "plan"]), sf.impute(), sf.scale(), sf.frequency("plan"))
    frame = to_spark(spark, data).select("amount", "plan")
    fitted, run = recipe.run(frame.mapInArrow(fail_once, frame.schema))
    local, expected = recipe.run(data.select(["amount", "plan"]))
    assert fitted.to_json() == local.to_json()
    assert run.summary == expected.summary
    assert rows(run.output) == rows(expected.output)
    assert len(failures.read_text()) >= 3, "the fit, the summary and the output each had a failure"


def test_files_are_any_table_that_the_command_reads(spark, tmp_path):
    data = table(300).select(["amount", "age", "plan", "day"])
    pq.write_to_dataset(data, tmp_path / "hive", partition_cols=["plan"])
    (tmp_path / "text").mkdir()
    (tmp_path / "text/a.csv").write_text("amount;age;plan;day\n1,5;3;paid;01/02/2024\n?;4;free;03/02/2024\n")
    (tmp_path / "text/b.csv").write_text("amount;age;plan;day\n7;3;paid;25/02/2024\n2;;paid;\n")
    recipe = sf.Recipe(sf.filter("plan = 'paid'"), sf.impute("amount"), sf.scale("age"), read={"missing": ["?"]})
    for location in (tmp_path / "hive", tmp_path / "text/*.csv"):
        local, source = recipe.fit(location), sf.spark.files(spark, location)
        assert recipe.fit(source).to_json() == local.to_json()
        run, expected = local.run(source), local.run(location)
        assert_same(run.output, expected.output, in_order=True)
        assert (run.summary.rows_out, run.summary.count("filled")) == (
            len(expected.output),
            expected.summary.count("filled"),
        )


def test_files_give_spark_the_types_that_it_lacks_in_ones_that_it_has(spark):
    data = pa.table(
        {
            "x": [1.0, 3.0],
            "huge": pa.array([2**64 - 1, None], pa.uint64()),
            "level": pa.array(["a", "b"]).dictionary_encode(),
            "ts": pa.array([1000, 2000], pa.timestamp("ns")),
            "nested": pa.array([{"bytes": [255]}, None], pa.struct([("bytes", pa.large_list(pa.uint8()))])),
        }
    )
    fitted, output = sf.Recipe(sf.filter("x < 2"), sf.scale("x")).fit_transform(sf.spark.files(spark, written(data)))
    assert output.schema.simpleString() == (
        "struct<x:double,huge:decimal(20,0),level:string,ts:timestamp_ntz,nested:struct<bytes:array<smallint>>>"
    )
    assert [row.asDict(True) for row in output.collect()] == fitted.transform(data).to_pylist()
