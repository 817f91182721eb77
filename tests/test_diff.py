"""Finding where two tables or two fitted files differ. The differences are made with NumPy and scikit-learn."""

import datetime as dt
import json
from decimal import Decimal

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from contract import table
from sklearn.preprocessing import StandardScaler

import samefit as sf

ROWS = table()
RNG = np.random.default_rng(0)
X, OTHER = RNG.lognormal(3, 1, 5000), RNG.lognormal(3, 1, 777)
CODES = RNG.choice(4, 5000, p=[0.1, 0.2, 0.3, 0.4])


def standard(x, fit=X, **options):
    return StandardScaler(**options).fit(fit[:, None]).transform(x[:, None])[:, 0]


def changed(x, at, value):
    x = x.copy()
    x[at] = value
    return x


def causes(a, b):
    (column,) = sf.diff(pa.table({"x": a}), pa.table({"x": b}))["columns"]
    return [cause["kind"] for cause in column["causes"]]


def test_the_same_rows_agree_in_any_library_or_file(tmp_path):
    rows = ROWS.drop_columns("id")
    pq.write_table(rows, tmp_path / "rows.parquet", row_group_size=300)
    pl.from_arrow(rows).write_csv(tmp_path / "rows.csv")
    for other in [rows.to_pandas(), pl.from_arrow(rows).lazy(), duckdb.from_arrow(rows), *tmp_path.iterdir()]:
        found = sf.diff(rows, other, tolerance=0)
        assert found.same and found["rows_compared"] == len(rows), found
    assert sf.diff(rows.slice(0, 0), rows.slice(0, 0), "age").same


@pytest.mark.parametrize(
    ("a", "b", "same"),
    [
        ([1.0, 1e12, 0.0], [1 + 5e-10, 1e12 + 500, -5e-10], True),
        ([1.0], [1 + 2e-9], False),
        ([np.inf, -0.0, np.nan], [np.inf, 0.0, None], True),
        ([np.inf], [1e308], False),
        ([-1.7e308], [1.7e308], False),
        ([2**60], [2**60 + 1], False),
        ([10**12], [1e12 + 1], False),
        (pa.array([2**64 - 1], pa.uint64()), pa.array([2**64 - 2], pa.uint64()), False),
        ([True, False], pa.array([1, 0], pa.int8()), True),
        ([Decimal("1.10")], [1.1], True),
        ([Decimal(10**20)], [Decimal(10**20 + 1)], False),
        ([Decimal(2**60)], [2**60], True),
        (pa.array(["a", " "]).dictionary_encode(), ["a", None], True),
        ([None], pa.array([None], pa.string()), True),
        (["1"], [1], False),
        ([[1, 2]], [[1, 2]], True),
        ([[1, 2]], [[1, 3]], False),
        (pa.array([5], pa.timestamp("s", "Asia/Tokyo")), pa.array([5000], pa.timestamp("ms", "UTC")), True),
        (pa.array([5], pa.timestamp("s", "UTC")), pa.array([5], pa.timestamp("s")), False),
        ([dt.date(2024, 1, 1)], [dt.date(2024, 1, 2)], False),
    ],
)
def test_what_counts_as_equal(a, b, same):
    a, b = pa.table({"x": a}), pa.table({"x": b})
    assert (sf.diff(a, b).same, sf.diff(b, a).same) == (same, same)


def test_columns_types_and_row_counts_are_reported():
    found = sf.diff(
        pa.table({"a": [1, 2, 3], "b": [1, 2, 3], "c": [0] * 3}),
        pa.table({"b": ["1", "7"], "a": [1.0, 2.0], "d": [0] * 2}),
    )
    assert (found["rows"], found["columns_only_in"], found["columns_in_same_order"]) == ([3, 2], [["c"], ["d"]], False)
    assert [(t["column"], t["matters"]) for t in found["types"]] == [("a", False), ("b", True)]
    assert found["cells"] == [{"column": "b", "rows": [2, 2], "key": [], "values": ["2", "7"]}]


@pytest.mark.parametrize(
    ("a", "b", "expected"),
    [
        (standard(X), (X - X.mean()) / X.std(ddof=1), ["sample_deviation"]),
        (standard(OTHER), (OTHER - X.mean()) / X.std(ddof=1), ["sample_deviation"]),
        (standard(X), standard(X, with_mean=False), ["not_centred"]),
        (standard(OTHER), standard(OTHER, with_mean=False), ["not_centred"]),
        (standard(X), X / X.std(ddof=1), ["not_centred", "sample_deviation"]),
        (np.log(X), np.log10(X), ["log_base"]),
        (np.log2(X), np.log(X).astype("float32"), ["log_base"]),
        (np.log(X), np.log1p(X), ["log1p"]),
        (CODES, np.array([3.0, 2, 1, 0])[CODES], ["level_order"]),
        (CODES, np.array([1, 0, 2, 3])[CODES], ["level_order"]),
        (X, X.astype("float32"), ["float32"]),
        (X, X.astype("int64"), ["truncated"]),
        (changed(X, CODES == 0, np.nan), changed(X, CODES == 0, 20), ["filled"]),
        (X, np.sort(X), ["row_order"]),
        (CODES, np.sort(CODES), ["row_order"]),
        (X, X + RNG.normal(0, 1e-3, len(X)), []),
        (X, changed(X, 7, 1.0), []),
        (CODES, changed(CODES, 7, (CODES[7] + 1) % 4), []),
        (CODES, CODES + 1, []),
        (X, X + 5, []),
        (X, X * 2, []),
        (X, -X, []),
        (standard(X), standard(X) * 1.0003, []),
        (standard(X), standard(X, OTHER), []),
        (np.log(X), changed(np.log10(X), slice(0, 500), np.log(X[:500])), []),
        (X, np.sqrt(X), []),
        (X, changed(X, [3, 4], np.nan), []),
    ],
)
def test_a_known_cause_is_named_and_no_other(a, b, expected):
    assert causes(a, b) == causes(b, a) == expected


def test_flags_in_another_order_point_to_one_another():
    a = pa.table({f"x{at}": at == CODES for at in range(4)})
    found = sf.diff(a, a.rename_columns(["x3", "x1", "x2", "x0"]))
    assert [(c["column"], c["causes"][0]["kind"]) for c in found["columns"]] == [
        ("x0", "other_column"),
        ("x3", "other_column"),
    ]


@pytest.mark.parametrize("memory", [None, "1MB"])
def test_rows_match_by_key_in_memory_or_through_files(memory):
    rng = np.random.default_rng(1)
    ids = np.arange(40_000)
    a = pl.DataFrame({"id": ids // 2, "part": np.where(ids % 2, "odd", "even"), "x": rng.random(len(ids))})
    b = a.with_columns(x=changed(a["x"].to_numpy(), [30_001, 9], -1.0))[3:]
    b = pl.concat([b, b[100:101], pl.DataFrame({"id": [None, -1], "part": "odd", "x": 0.0})]).sample(
        fraction=1, shuffle=True, seed=1
    )
    found = sf.diff(a, b, ["id", "part"], show=2, memory=memory)
    assert (found["rows"], found["rows_compared"]) == ([40_000, 40_000], 39_997)
    assert found["keys_only_in"][0] == {"rows": 3, "first": [[0, "even"], [0, "odd"]]}
    assert found["keys_only_in"][1]["rows"] == 2
    assert found["keys_repeated_in"] == [{"rows": 0, "first": []}, {"rows": 1, "first": [[51, "odd"]]}]
    assert [(cell["key"], cell["values"][1]) for cell in found["cells"]] == [([4, "odd"], -1), ([15_000, "odd"], -1)]
    assert not sf.diff(a, a, "part", memory=memory).same


def test_fitted_files_say_which_steps_and_values_moved():
    a = sf.Recipe(sf.scale("x"), sf.ordinal("c", order="frequency"), sf.frequency("d"))
    b = sf.Recipe(sf.clip("x", max=99), sf.scale("x", ddof=1), sf.ordinal("c", order="frequency"), sf.frequency("d"))
    a = a.fit(pa.table({"x": [1, 2, 3, 2], "c": list("ppqr"), "d": list("mmmn")}))
    b = b.fit(pa.table({"x": [1.0, 2, 3, 2], "c": list("qqpr"), "d": list("lmmn")}))
    found = sf.diff(a, b)
    clip, scale, ordinal, frequency = found["steps"]
    assert found["settings"]["first"] == [{"name": "the input `x`", "values": ["integer", "float"]}]
    assert (clip["positions"], scale["positions"]) == ([None, 1], [1, 2])
    assert scale["options"]["first"] == [{"name": "ddof", "values": [None, 1]}]
    assert scale["learned"]["x"]["first"] == [{"name": "spread", "values": pytest.approx([0.5**0.5, (2 / 3) ** 0.5])}]
    assert ordinal["learned"]["c"]["first"] == [{"name": "the order of levels", "values": [list("pqr"), list("qpr")]}]
    moved = {change["name"]: change["values"] for change in frequency["learned"]["d"]["first"]}
    assert moved == {'shares["m"]': [0.75, 0.5], 'levels["l"]': [None, "present"], 'shares["l"]': [None, 0.25]}
    assert sf.diff(a, sf.Fitted.from_json(a.to_json())).same


def test_the_command_exits_with_1_for_a_finding(samefit, tmp_path):
    (tmp_path / "a.csv").write_text("k,x\n1,1.5\n2,2.5\n")
    (tmp_path / "b.json").write_text('{"k": 2, "x": 2.5}\n{"k": 1, "x": 1.5}\n')
    sf.Recipe(sf.scale()).fit(tmp_path / "a.csv").save(tmp_path / "fitted.json")
    assert "row 1, `x`: 1.5 in A, 2.5 in B" in samefit("diff", "a.csv", "b.json", code=1).stdout
    assert json.loads(samefit("diff", "-", "b.json", "--key", "k", "--json", stdin="k,x\n1,1.5\n2,2.5\n").stdout)[
        "same"
    ]
    assert "agree" in samefit("diff", "fitted.json", "fitted.json").stdout
    assert "two of a kind" in samefit("diff", "fitted.json", "a.csv", code=2).stderr
    assert "Did you mean `k`" in samefit("diff", "a.csv", "b.json", "--key", "K", code=2).stderr
    assert "tolerance" in samefit("diff", "a.csv", "a.csv", "--tolerance", "nan", code=2).stderr
