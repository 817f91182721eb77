"""Delta tables that the `deltalake` package wrote, against its own reading of them."""

import datetime as dt
import decimal
import json
import struct
import uuid
import zlib

import pyarrow as pa
import pytest
from deltalake import DeltaTable, QueryBuilder, write_deltalake
from lakes import command, load, recipe_file, run, write

import samefit as sf


def theirs(path, version=None):
    query = QueryBuilder().register("t", DeltaTable(path, version=version)).execute("select * from t order by id")
    return pa.table(query.read_all()).to_pylist()


def ours(location):
    return load(location).sort_by("id").to_pylist()


def orders(ids):
    return pa.table(
        {
            "id": ids,
            "city": [["a/b c", "Köln 100%", None][n % 3] for n in ids],
            "at": [dt.datetime(2024, 1, 1 + n % 2, 5, 6, 7, 80, dt.timezone.utc) for n in ids],
            "money": [decimal.Decimal(n) / 4 for n in ids],
            "tags": [[{"k": str(n)}] for n in ids],
        },
    ).cast(
        pa.schema(
            {
                "id": pa.int64(),
                "city": pa.string(),
                "at": pa.timestamp("us", "UTC"),
                "money": pa.decimal128(9, 2),
                "tags": pa.list_(pa.struct({"k": pa.string()})),
            }
        )
    )


@pytest.mark.parametrize("partitions", [None, ["city", "at"]])
def test_every_version_of_a_history(tmp_path, partitions):
    path = tmp_path / "orders"
    write_deltalake(path, orders(range(20)), partition_by=partitions)
    write_deltalake(path, orders(range(20, 30)), mode="append")
    DeltaTable(path).delete("id % 4 = 1")
    DeltaTable(path).create_checkpoint()
    write_deltalake(path, orders([40]).append_column("added", [[1.5]]), mode="append", schema_mode="merge")
    write_deltalake(path, orders(range(50, 55)).append_column("added", [[2.5] * 5]), mode="overwrite")
    DeltaTable(path).delete()
    for version in range(6):
        assert ours(f"{path}@v{version}") == theirs(path, version), version
    assert [len(ours(f"{path}@v{version}")) for version in range(6)] == [20, 30, 22, 23, 5, 0]
    assert ours(path) == []
    with pytest.raises(sf.Error, match="version 9 of the Delta table"):
        load(f"{path}@v9")


def test_a_one_day_filter_opens_one_days_files(tmp_path):
    days = [dt.date(2023, 1, 1) + dt.timedelta(n // 2) for n in range(730)]
    write_deltalake(tmp_path, pa.table({"id": range(730), "day": days}), partition_by="day")
    for path in tmp_path.glob("day=*/*"):
        if "2023-02-01" not in str(path):
            path.unlink()
    done = run(tmp_path, {"filter": "day = date '2023-02-01'"})
    assert done.output["id"].to_pylist() == [62, 63]
    assert (done.summary.rows_in, done.summary.rows_dropped) == (730, 728)
    assert "Skipped 364 of 365 files" in str(done.summary)


def test_its_files_are_neither_read_nor_joined_by_mistake(tmp_path):
    path = tmp_path / "orders"
    write_deltalake(path, orders(range(6)), partition_by="at")
    for location in (tmp_path, path / "*" / "*.parquet", next(path.glob("at=*"))):
        with pytest.raises(sf.Error, match="is a Delta table"):
            load(location)
    assert "the input" in command("run", recipe_file(tmp_path), f"{path}@v0", "-o", path / "x.parquet").stderr


def z85(data):
    digits = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"
    return "".join(digits[word // 85**n % 85] for (word,) in struct.iter_unpack(">I", data) for n in range(4, -1, -1))


def deletion_vector(folder, rows):
    """Writes one Roaring array container, as the Delta protocol lays it out."""
    bitmap = struct.pack(f"<IQIIIHHI{len(rows)}H", 1681511377, 1, 0, 12346, 1, 0, len(rows) - 1, 16, *rows)
    name = uuid.UUID(int=12345)
    framed = b"\x01" + struct.pack(">I", len(bitmap)) + bitmap + struct.pack(">I", zlib.crc32(bitmap))
    (folder / f"deletion_vector_{name}.bin").write_bytes(framed)
    place = {"storageType": "u", "pathOrInlineDv": z85(name.bytes), "offset": 1}
    return place | {"sizeInBytes": len(bitmap), "cardinality": len(rows)}


@pytest.mark.parametrize("mode", ["name", "id"])
def test_deletion_vectors_and_column_mapping(tmp_path, mode):
    """`deltalake` doesn't write these, so the log is put together here."""

    def logged(name, kind, number):
        mapping = {"delta.columnMapping.id": number, "delta.columnMapping.physicalName": f"col-{number}"}
        return {"name": name, "type": kind, "nullable": True, "metadata": mapping}

    def stored(kind, number):
        name = f"col-{number}" if mode == "name" else f"other-{number}"
        return pa.field(name, kind, metadata={"PARQUET:field_id": str(number)})

    inner = stored(pa.int64(), 4)
    schema = pa.schema([stored(pa.string(), 9), stored(pa.struct([inner]), 3), stored(pa.int64(), 1)])
    columns = [["dropped"] * 10, [{inner.name: -n} for n in range(10)], range(10)]
    data = write(tmp_path / "xy" / "0.parquet", pa.table(columns, schema=schema), row_group_size=4)
    point = {"type": "struct", "fields": [logged("renamed", "long", 4)]}
    fields = [logged("id", "long", 1), logged("part", "string", 2), logged("point", point, 3)]
    features = ["deletionVectors", "columnMapping"]
    protocol = {"minReaderVersion": 3, "minWriterVersion": 7, "readerFeatures": features, "writerFeatures": features}
    metadata = {
        "id": str(uuid.UUID(int=1)),
        "format": {"provider": "parquet", "options": {}},
        "schemaString": json.dumps({"type": "struct", "fields": fields}),
        "partitionColumns": ["part"],
        "configuration": {"delta.columnMapping.mode": mode, "delta.columnMapping.maxColumnId": "9"},
    }
    file = {"path": "xy/0.parquet", "partitionValues": {"col-2": "p"}, "size": data.stat().st_size, "dataChange": True}
    added = file | {"modificationTime": 1, "stats": json.dumps({"numRecords": 10})}
    commits = [
        [{"protocol": protocol}, {"metaData": metadata}, {"add": added}],
        [{"remove": file}, {"add": added | {"deletionVector": deletion_vector(tmp_path, [0, 3, 4, 9])}}],
    ]
    (tmp_path / "_delta_log").mkdir()
    for version, actions in enumerate(commits):
        (tmp_path / "_delta_log" / f"{version:020}.json").write_text("\n".join(map(json.dumps, actions)))

    want = [{"id": n, "part": "p", "point": {"renamed": -n}} for n in (1, 2, 5, 6, 7, 8)]
    assert ours(tmp_path) == want
    assert mode == "id" or theirs(tmp_path) == want
    assert len(ours(f"{tmp_path}@v0")) == 10
    done = run(tmp_path, {"filter": "id >= 8"})
    assert (done.output.to_pylist(), done.summary.rows_in) == (want[-1:], 6)
