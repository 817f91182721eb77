"""Parquet and Arrow files, folders of them, and pushdown."""

import datetime as dt
import decimal
import random

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.feather as feather
import pyarrow.parquet as pq
import pytest
from lakes import load, recipe_file, run, succeed, write

import samefit as sf

NAN = float("nan")


def varied(rows, seed=0):
    """Columns that take each of the writer's paths, with and without gaps."""
    rng = np.random.default_rng(seed)
    values = {
        "distinct": rng.normal(size=rows),
        "repeating": rng.lognormal(size=rows).round(1),
        "late_variety": np.where(np.arange(rows) < rows // 3, 1.0, rng.normal(size=rows)),
        "single": rng.normal(size=rows).astype(np.float32),
        "flag": (rng.random(rows) < 0.3).astype(np.int8),
        "rare_flag": (rng.random(rows) < 0.001).astype(np.int8),
        "ones": np.ones(rows, np.int8),
        "byte": rng.integers(-128, 128, rows).astype(np.int8),
        "code": rng.integers(-1, 9000, rows).astype(np.int32),
        "key": rng.integers(-(2**63), 2**63 - 1, rows),
        "counter": np.arange(rows),
        "unsigned": rng.integers(0, 2**64 - 1, rows, dtype=np.uint64),
        "day": rng.integers(0, 20_000, rows).astype("datetime64[D]"),
        "time": rng.integers(0, 2**60, rows).astype("datetime64[ns]"),
        "truth": rng.random(rows) < 0.5,
        "text": rng.integers(0, 50, rows).astype(str),
    }
    columns = {name: pa.array(column) for name, column in values.items()}
    columns |= {f"{name}_gaps": pa.array(column, mask=rng.random(rows) < 0.2) for name, column in values.items()}
    columns["nothing"] = pa.nulls(rows, pa.float64())
    columns["no_flags"] = pa.nulls(rows, pa.int8())
    return pa.table(columns)


NESTED = pa.table(
    {
        "id": [1, 2, 3],
        "list": [[1, None], None, []],
        "struct": [{"a": 1.5, "b": ["x"]}, None, {"a": None, "b": None}],
        "map": pa.array([[("k", 1)], [], None], pa.map_(pa.string(), pa.int32())),
        "level": pa.array(["b", None, "a"]).dictionary_encode(),
        "money": [decimal.Decimal("1.25"), None, decimal.Decimal("-3.00")],
        "bytes": [b"\xff", b"", None],
        "zoned": pa.array([0, None, 10**15], pa.timestamp("us", "Asia/Shanghai")),
        "x": [0.5, None, 2.0],
    }
)


def copy(folder, source, name):
    succeed("run", recipe_file(folder), source, "-o", folder / name)
    return folder / name


@pytest.mark.parametrize("rows", [0, 1, 13, 40_001])
def test_other_readers_get_back_what_went_in(tmp_path, rows):
    table = varied(rows)
    source = write(tmp_path / "in.parquet", table)
    out = copy(tmp_path, source, "out.parquet")
    assert pq.read_table(out).equals(table)
    assert pl.read_parquet(out).equals(pl.read_parquet(source))
    assert duckdb.read_parquet(str(out)).to_arrow_table().equals(duckdb.read_parquet(str(source)).to_arrow_table())
    assert out.stat().st_size < 1.15 * source.stat().st_size or rows < 100
    if rows > 100:
        ours, theirs = (pq.read_metadata(path).row_group(0) for path in (out, source))
        for index, name in enumerate(table.column_names):
            got, want = ours.column(index).statistics, theirs.column(index).statistics
            assert got.null_count == want.null_count, name
            assert not got.has_min_max or (got.min_raw, got.max_raw) == (want.min_raw, want.max_raw), name


def test_floats_keep_their_bits(tmp_path):
    odd = np.array([NAN, -0.0, 0.0, np.inf, -np.inf, 5e-324] * 50)
    out = copy(tmp_path, write(tmp_path / "in.parquet", {"x": odd}), "out.parquet")
    assert pq.read_table(out)["x"].to_numpy().tobytes() == odd.tobytes()
    assert duckdb.sql(f"select count(*) from '{out}' where x > 'inf'::double").fetchall() == [(50,)]


@pytest.mark.parametrize("name", ["out.parquet", "out.arrow", "out.arrows"])
def test_nested_columns_pass_through_beside_formulas(tmp_path, name):
    source, out = write(tmp_path / "in.parquet", NESTED), tmp_path / name
    succeed("run", recipe_file(tmp_path, {"log": {"columns": "x", "kind": "log2"}}), source, "-o", out)
    readers = {".parquet": pq.read_table, ".arrow": feather.read_table}
    got = readers.get(out.suffix, lambda path: pa.ipc.open_stream(path).read_all())(out)
    assert got.to_pydict() == NESTED.to_pydict() | {"x": [-1.0, None, 1.0]} == load(out).to_pydict()
    assert b"log2(x)" in got.schema.field("x").metadata.values()


@pytest.mark.parametrize("compression", ["uncompressed", "lz4", "zstd"])
def test_feather(tmp_path, compression):
    table = varied(70_000).select(["distinct", "text_gaps"])
    feather.write_feather(table, tmp_path / "in.feather", compression, chunksize=69_000)
    assert load(tmp_path / "in.feather").equals(table)


@pytest.mark.parametrize("name", ["out.csv.gz", "out.csv.zst"])
def test_compressed_text_output(tmp_path, name):
    out = copy(tmp_path, write(tmp_path / "in.parquet", {"n": np.arange(300_000)}), name)
    assert duckdb.read_csv(str(out)).fetchnumpy()["n"].tolist() == list(range(300_000))


@pytest.mark.parametrize("threads", [1, 4])
def test_one_large_row_group_under_a_small_memory_limit(tmp_path, threads):
    table = varied(60_000).append_column("list", pa.array([[n] * (n % 3) for n in range(60_000)]))
    source, step = write(tmp_path / "in.parquet", table), {"scale": {"columns": ["distinct", "code_gaps"]}}
    out = load(source, step, threads=threads, memory="8MB")
    assert out.equals(load(table, step))
    assert out["list"].num_chunks > 8


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"data_page_version": "2.0", "compression": "zstd"},
        {"data_page_size": 300, "write_batch_size": 37, "compression": "none"},
        {"dictionary_pagesize_limit": 40_000},
        {"use_dictionary": False, "column_encoding": {"code_gaps": "DELTA_BINARY_PACKED"}},
    ],
    ids=str,
)
def test_pages_of_every_kind(tmp_path, options):
    rows = np.arange(20_000)
    table = varied(len(rows))
    table = table.append_column("runs", pa.array(rows // 700, mask=rows // 333 % 3 == 0))
    table = table.append_column("unique", pa.array([f"é{n}" * (n % 7) for n in rows], mask=rows % 11 == 0))
    table = table.append_column("large", table["text_gaps"].cast(pa.large_string()))
    required = table.cast(pa.schema(field.with_nullable(table[field.name].null_count > 0) for field in table.schema))
    assert load(write(tmp_path / "in.parquet", required, **options), memory="8MB").equals(table)


def test_files_from_polars_and_duckdb(tmp_path):
    table = varied(20_000)
    pl.from_arrow(table).write_parquet(tmp_path / "polars.parquet")
    duckdb.from_arrow(table).write_parquet(str(tmp_path / "duckdb.parquet"))
    for path in tmp_path.iterdir():
        assert load(path, memory="8MB").equals(pq.read_table(path)), path.name


def test_small_files_make_one_row_group(tmp_path):
    for n in range(300):
        write(tmp_path / "in" / f"{n:03}.parquet", {"n": [n]})
    out = copy(tmp_path, tmp_path / "in", "out.parquet")
    assert (pq.read_metadata(out).num_row_groups, pq.read_table(out)["n"].to_pylist()) == (1, list(range(300)))


def test_int96_reaches_beyond_nanoseconds(tmp_path):
    times = [dt.datetime(1, 1, 1), dt.datetime(9999, 12, 31, 1, 2, 3, 456789), None]
    columns = {"t": times, "inside": [[t] for t in times]}
    assert load(write(tmp_path / "in.parquet", columns, use_deprecated_int96_timestamps=True)).to_pydict() == columns


@pytest.mark.parametrize("name", ["in.parquet", "in.arrow", "in.arrows"])
def test_damage_is_an_error_or_harmless(tmp_path, name, capfd):
    whole = copy(tmp_path, write(tmp_path / "first.parquet", NESTED), name).read_bytes()
    rng, path = random.Random(1), tmp_path / name
    for length in [0, 3, *rng.sample(range(len(whole)), 20)]:
        path.write_bytes(whole[:length])
        with pytest.raises(sf.Error, match=f"{name}.*cut off"):
            load(path)
    refused = 0
    for _ in range(300):
        at = rng.randrange(len(whole))
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 1 << rng.randrange(8)]) + whole[at + 1 :])
        try:
            load(path)
        except (sf.Error, pa.ArrowInvalid):  # pyarrow itself refuses a name that holds a zero byte.
            refused += 1
    assert refused > 30
    assert "panicked" not in capfd.readouterr().err


def test_page_checksums_are_checked(tmp_path):
    path = write(tmp_path / "in.parquet", {"t": ["marker"]}, compression="none", write_page_checksum=True)
    path.write_bytes(path.read_bytes().replace(b"marker", b"market", 1))
    with pytest.raises(sf.Error, match="damaged"):
        load(path)


def test_read_types(tmp_path):
    columns = {"zip": [501, 10], "n": [" 1.5", "?"], "id": [7.0, NAN], "day": ["2024-03-09", ""], "b": [b"a", None]}
    types = {"zip": "text", "n": "float", "id": "integer", "day": "date", "b": "text"}
    assert load(write(tmp_path / "in.parquet", columns), read={"types": types, "missing": ["?"]}).to_pydict() == {
        "zip": ["501", "10"],
        "n": [1.5, None],
        "id": [7, None],
        "day": [dt.date(2024, 3, 9), None],
        "b": ["a", None],
    }


@pytest.mark.parametrize(
    ("value", "kind"),
    [(1.5, "integer"), ("x", "float"), (2**53 + 1, "float"), (2, "boolean"), (dt.datetime(2024, 1, 1, 5), "date")],
)
def test_read_types_loses_nothing(tmp_path, value, kind):
    with pytest.raises(sf.Error, match=f"`c` in .*in.parquet: '{str(value)[:10]}.*can't be read as"):
        load(write(tmp_path / "in.parquet", {"c": [value]}), read={"types": {"c": kind}})


def test_read_types_keeps_every_digit_of_a_decimal(tmp_path):
    source = write(tmp_path / "in.parquet", {"c": [decimal.Decimal(2**60 + 1)]})
    assert load(source, read={"types": {"c": "integer"}})["c"].to_pylist() == [2**60 + 1]
    assert load(source, read={"types": {"c": "text"}})["c"].to_pylist() == [str(2**60 + 1)]


def test_columns_match_by_name(tmp_path):
    write(tmp_path / "a.parquet", {"n": pa.array([1], pa.int32()), "t": ["a"], "s": [{"p": 1}]})
    write(tmp_path / "sub" / "b.parquet", {"s": [{"q": "z"}], "new": [True], "n": [2.5]})
    write(tmp_path / "_temporary" / "c.parquet", {"n": [9]})
    for marker in ("_SUCCESS", ".a.parquet.crc", "_committed_1"):
        (tmp_path / marker).write_text("x")
    assert load(tmp_path).to_pylist() == [
        {"n": 1.0, "t": "a", "s": {"p": 1, "q": None}, "new": None},
        {"n": 2.5, "t": None, "s": {"p": None, "q": "z"}, "new": True},
    ]
    notes = " ".join(run(tmp_path).summary.notes)
    assert "`n` in different types" in notes and "lack `t`" in notes
    assert load(tmp_path / "*.parquet")["n"].to_pylist() == [1]
    assert load(tmp_path / "**" / "*.parquet")["n"].to_pylist() == [1, 2.5]


def test_folders_that_cant_be_one_table(tmp_path):
    with pytest.raises(sf.Error, match="no data files"):
        load(tmp_path)
    write(tmp_path / "a.parquet", {"n": [1]})
    write(tmp_path / "b.parquet", {"n": ["2"]})
    with pytest.raises(sf.Error, match="`n` is an integer in .*a.parquet but text in .*b.parquet"):
        load(tmp_path)
    assert load(tmp_path, read={"types": {"n": "integer"}})["n"].to_pylist() == [1, 2]
    (tmp_path / "c.csv").write_text("n\n3\n")
    with pytest.raises(sf.Error, match="different formats"):
        load(tmp_path)


@pytest.mark.parametrize("kind", ["parquet", "csv", "arrow"])
def test_hive_partitions(tmp_path, kind):
    days = [dt.date(2024, 1, 1), dt.date(2024, 1, 2), dt.date(2024, 1, 2)]
    table = pa.table({"x": [1, 2.5, 3], "day": days, "city": ["a/b c", "Köln", None], "zip": ["007", "010", "123"]})
    ds.write_dataset(table, tmp_path, format=kind, partitioning=["day", "city", "zip"], partitioning_flavor="hive")
    assert load(tmp_path).equals(table)
    assert load(tmp_path / "day=*-02").equals(table.slice(1))
    done = run(tmp_path, {"filter": "city = 'Köln'"})
    assert done.output.equals(table.slice(1, 1))
    assert "Skipped 2 of 3 files" in str(done.summary)


def test_partitions_as_polars_and_pandas_write_them(tmp_path):
    frame = pl.DataFrame({"x": [1, 2], "k": pl.Series([3, 4], dtype=pl.Int32), "b": [False, True]})
    frame.write_parquet(tmp_path / "polars", partition_by=["k", "b"])
    pd.DataFrame(frame.to_dict(as_series=False)).to_parquet(tmp_path / "pandas", partition_cols=["k", "b"])
    assert load(tmp_path / "polars").to_pylist() == load(tmp_path / "pandas").to_pylist() == frame.to_dicts()


def year_of_partitions(folder):
    days = [dt.date(2023, 1, 1) + dt.timedelta(n) for n in range(365)]
    return [write(folder / f"day={day}" / "0.parquet", {"n": [n]}) for n, day in enumerate(days)]


def test_a_filter_needs_only_its_partitions(tmp_path):
    for path in year_of_partitions(tmp_path):
        if "2023-02-01" not in str(path):
            path.write_text("not Parquet")
    done = run(tmp_path, {"filter": "day = date '2023-02-01'"})
    assert done.output["n"].to_pylist() == [31]
    assert "Skipped 364 of 365 files" in str(done.summary)
    with pytest.raises(sf.Error, match="2023-01-01"):
        load(tmp_path)


def test_a_column_in_a_middle_partition_isnt_lost(tmp_path):
    write(year_of_partitions(tmp_path)[100], {"n": [100], "extra": ["x"]})
    with pytest.raises(sf.Error, match="`extra`"):
        load(tmp_path)
    assert load(tmp_path, read={"types": {"extra": "text"}})["extra"].drop_null().to_pylist() == ["x"]


def test_skipping_row_groups_changes_no_result(tmp_path):
    rng = random.Random(2)
    big = 2**53
    choices = {
        "f": ([None, NAN, -0.0, 0.0, 0.1, 1.0, 2.5, float("inf")], pa.float64(), ["0", "0.1", "1", "2.5"]),
        "s": ([None, NAN, 0.1, 0.5], pa.float32(), ["0.1", "0.5"]),
        "i": ([None, -1, 0, 1, big, big + 1], pa.int64(), ["0", "0.5", str(big + 1), f"{big}.0"]),
        "u": ([0, 5, 2**32 - 1], pa.uint32(), ["5", "-1", "4000000000"]),
        "t": ([None, "", " ", "a", "b", "é", "z" * 200], pa.string(), ["''", "'a'", "'f'", f"'{'z' * 200}'"]),
        "m": ([None, *map(decimal.Decimal, ["-0.10", "0.10", "0.30"])], pa.decimal128(9, 2), ["0.1", "0.3", "0"]),
        "n": ([None, -1, 0, 1, 999, 1000], pa.timestamp("ns"), ["timestamp_ntz '1970-01-01 00:00:00'"]),
        "d": ([None, -1, 0, 1], pa.date32(), ["date '1970-01-01'"]),
    }
    table = pa.table({name: pa.array(rng.choices(values, k=60), kind) for name, (values, kind, _) in choices.items()})
    table = table.append_column("row", pa.array(range(60)))
    source, skipping = write(tmp_path / "in.parquet", table, row_group_size=2), set()
    for name, (_, _, literals) in choices.items():
        for condition in (f"{name} {op} {literal}" for op in ("=", "!=", "<", "<=", ">", ">=") for literal in literals):
            pushed, plain = (run(data, {"filter": condition}) for data in (source, table))
            assert pushed.output["row"].equals(plain.output["row"]), condition
            assert (pushed.summary.rows_in, pushed.summary.rows_dropped) == (60, plain.summary.rows_dropped)
            if any("row group" in note for note in pushed.summary.notes):
                skipping.add(name)
    assert skipping == set(choices)
