"""The Parquet project's own test files, against pyarrow and their published values."""

import os
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from lakes import load, recipe_file, run, succeed

FOLDER = Path(os.environ["SAMEFIT_DATA"], "parquet")
INT96 = FOLDER / "int96_from_spark.parquet"


@pytest.mark.parametrize("path", sorted(set(FOLDER.iterdir()) - {INT96}), ids=lambda path: path.name)
def test_reads_and_writes_what_pyarrow_reads(path, tmp_path):
    want = repr(pq.read_table(path, coerce_int96_timestamp_unit="us").to_pydict())
    assert repr(load(path).to_pydict()) == want
    succeed("run", recipe_file(tmp_path), path, "-o", tmp_path / "out.parquet")
    assert repr(pq.read_table(tmp_path / "out.parquet").to_pydict()) == want


def test_int96_from_spark():
    times = load(INT96)["a"]
    assert times.type == pa.timestamp("us", "UTC")
    assert times.cast(pa.int64()).to_pylist() == [
        1704141296123456,
        1704070800000000,
        253402225200000000,
        1735599600000000,
        None,
        9089380393200000000,
    ]


@pytest.mark.parametrize("kind", ["int32", "int64", "fixed_length", "byte_array"])
def test_decimals_are_numbers(kind):
    assert sum(load(FOLDER / f"{kind}_decimal.parquet", {"derive": {"x": "value * 1"}})["x"].to_pylist()) == 300


def test_a_nan_in_the_statistics_hides_no_row():
    assert load(FOLDER / "nan_in_stats.parquet", {"filter": "x >= 1"})["x"].to_pylist() == [1]
    assert load(FOLDER / "float16_nonzeros_and_nans.parquet", {"filter": "x > 0"})["x"].to_pylist() == [1, 2]


def test_null_pages_are_missing_values():
    done = run(FOLDER / "int32_with_null_pages.parquet", {"impute": {"columns": "int32_field"}})
    assert done.summary.count("filled") == 275
