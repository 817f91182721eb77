"""The package: kinds of table, matrices, single rows, threads and Ctrl-C."""

import datetime as dt
import decimal
import inspect
import json
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from contract import bits, table

import samefit as sf
from samefit import _native

SMALL = {"x": [1.0, None, 3.0], "c": ["a", "b", "a"], "y": [0, 1, 0]}
RECIPE = sf.Recipe(sf.impute(), sf.one_hot(), target="y")
PREPARED = {"x": [1.0, 2.0, 3.0], "c_a": [1, 0, 1], "c_b": [0, 1, 0], "y": [0, 1, 0]}


@pytest.mark.parametrize(
    ("make", "read"),
    [
        (pa.table, pa.Table.to_pydict),
        (pa.record_batch, pa.RecordBatch.to_pydict),
        (pl.DataFrame, lambda out: pl.DataFrame.to_dict(out, as_series=False)),
        (pl.LazyFrame, lambda out: pl.LazyFrame.collect(out).to_dict(as_series=False)),
        (lambda data: duckdb.from_arrow(pa.table(data)), lambda out: out.filter("true").to_arrow_table().to_pydict()),
    ],
)
def test_the_same_kind_of_table_comes_back(make, read):
    assert read(RECIPE.fit(make(SMALL)).transform(make(SMALL))) == PREPARED


def test_importing_loads_no_frame_library():
    libraries = {"numpy", "pandas", "polars", "pyarrow", "pyspark"}
    script = f"import sys; from samefit import *; print(*{libraries} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == ""


def test_untouched_columns_are_not_copied_and_formulas_are_attached():
    data = pa.table({"x": [10.0], "nested": [[1, 2]], "n": pa.array([7], pa.uint8())})
    _, out = sf.Recipe(sf.log("x", kind="log10"), sf.derive(twice="2 * x")).fit_transform(data)
    assert out["n"].chunk(0).buffers()[1].address == data["n"].chunk(0).buffers()[1].address
    assert out.select(["nested", "n"]).equals(data.select(["nested", "n"]))
    assert [f.metadata[b"samefit.formula"] for f in out.schema] == [b"log10(x)", b"nested", b"n", b"2 * log10(x)"]


def test_decimals_are_the_floats_that_their_digits_are():
    digits = ["0.1", "123456789.123456789", "-7.000000000000000001"]
    data = pa.table({"x": pa.array(map(decimal.Decimal, digits), pa.decimal128(38, 18))})
    assert sf.Recipe().fit(data).to_numpy(data)[:, 0].tolist() == [float(text) for text in digits]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_matrices_hold_what_the_table_does(dtype):
    data = table(300_000).drop_columns(["ts", "day", "unit"])
    steps = sf.filter("plan <> 'trial'"), sf.one_hot("city"), sf.ordinal("plan"), sf.scale()
    fitted = sf.Recipe(*steps, target="label", keep="id").fit(data)
    out = pl.from_arrow(fitted.transform(data))
    expected = out.select(pl.col(fitted.feature_names).cast(pl.Float64)).to_numpy().astype(dtype)
    sparse, label = fitted.to_sparse(data, dtype, target=True)
    assert sparse.has_canonical_format
    for features in [sparse.toarray(), *(fitted.to_numpy(data, dtype, target=True, order=o)[0] for o in "CF")]:
        np.testing.assert_array_equal(features, expected, strict=True)
    np.testing.assert_array_equal(label, out["label"])


def test_a_matrix_refuses_what_it_cannot_show():
    data = pa.table({"x": [1.0, 1e300], "c": ["a", "b"]})
    with pytest.raises(sf.Error, match="`c` is text"):
        sf.Recipe().fit(data).to_numpy(data)
    with pytest.raises(sf.Error, match="drops 1 of these rows"):
        sf.Recipe(sf.filter("x < 2"), sf.drop("c")).fit(data).to_sparse(data)
    with pytest.raises(sf.Error, match="`x` has a value too large for float32"):
        sf.Recipe(sf.drop("c")).fit(data).to_numpy(data, "float32")


def test_a_row_may_come_in_any_order_and_spelling():
    data = pa.table({"n": [1, 2], "at": [dt.datetime(2024, 1, 1, 9)] * 2, "id": [7, 8], "y": [0, 1]})
    fitted = sf.Recipe(sf.derive(at="hour(at)"), sf.scale("n"), target="y", keep="id").fit(data)
    assert fitted.transform_one({"at": "2024-05-05T17:00:00", "n": 2.5}) == {"n": 2.0, "at": 17}
    assert fitted.transform_one({"n": np.int32(1), "at": np.datetime64("NaT"), "z": []}) == {
        "n": -1,
        "at": None,
        "z": [],
    }
    for row, words in [({"n": 1}, "no column `at`"), ({"n": "1", "at": None}, "'1'"), ({"n": [], "at": None}, "list")]:
        with pytest.raises(sf.DataError, match=words):
            fitted.transform_one(row)
    with pytest.raises(sf.InvalidValueError):
        fitted.transform_one({"n": float("inf"), "at": None})
    assert fitted.transform_one({"n": 1, "at": None}) == {"n": -1.0, "at": None}


def test_threads_share_a_fitted_recipe():
    data = table(140_000)
    fitted = sf.Recipe(sf.select(["amount", "city"]), sf.impute(), sf.scale(), sf.one_hot()).fit(data)
    with ThreadPoolExecutor(3) as pool:
        first, *others = pool.map(lambda threads: fitted.transform(data, threads=threads), [1, 2, 5])
        rows = list(pool.map(fitted.transform_one, data.slice(0, 500).to_pylist()))
    assert all(other.equals(first) for other in others)
    assert bits(pa.Table.from_pylist(rows)) == bits(first.slice(0, 500))


def test_ctrl_c_stops_a_fit():
    # Uninterrupted, it would run for many minutes. The timer's thread also shows that the GIL is released.
    script = """
import _thread, threading
import numpy as np, pyarrow as pa, samefit as sf
data = pa.concat_tables([pa.table({"x": np.ones(10_000_000)})] * 20_000)
threading.Timer(2, _thread.interrupt_main).start()
try:
    sf.Recipe(sf.scale()).fit(data)
except KeyboardInterrupt:
    print("stopped")
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True, timeout=120) == "stopped\n"


def test_recipes_and_errors_survive_pickling_and_yaml():
    assert pickle.loads(pickle.dumps(RECIPE)) == RECIPE == sf.Recipe.from_yaml(RECIPE.to_yaml())
    with pytest.raises(sf.InvalidValueError) as raised:
        sf.Recipe(sf.impute(), sf.log()).fit(pa.table({"x": [5.0, -2.0, None, -2.0, 9.0]}))
    error = pickle.loads(pickle.dumps(raised.value))
    assert (error.step, error.position, error.column, error.count, error.example) == ("log", 2, "x", 2, "-2")


def test_step_functions_take_every_option():
    steps = json.loads(_native.recipe_schema())["properties"]["steps"]["items"]["properties"]
    for name, schema in steps.items():
        if "properties" in schema:
            assert (
                schema["properties"].keys() - {"invalid"} <= inspect.signature(getattr(sf, name)).parameters.keys()
            ), name


def test_levels_past_the_memory_limit_are_refused():
    data = pa.table({"id": np.arange(3_000_000)})
    with pytest.raises(sf.DataError, match=r"levels or groups in `id`, more than fit in the memory limit"):
        sf.Recipe(sf.ordinal("id")).fit(data, memory="100MB")


def test_a_training_row_that_overflows_is_not_quietly_missing():
    with pytest.raises(sf.InvalidValueError, match="too large for a float"):
        sf.Recipe(sf.scale(method="robust")).fit_transform(pa.table({"x": [0, 1e-300, 2e-300, 3e-300, 1e300]}))


def test_polars_columns_with_no_type_or_a_wide_one():
    fitted = RECIPE.fit(pl.DataFrame(SMALL))
    row = pl.DataFrame({"x": pl.Series([5], dtype=pl.Int128), "c": [None]})
    assert fitted.transform(row).rows() == [(5.0, 1, 0)]


@pytest.mark.parametrize(
    ("label", "expected"),
    [
        ("replace(income, '.', '')", [">50K", "<=50K"]),
        ("trim(regexp_replace(income, '[.]$', '')) = '>50K'", [True, False]),
        ("income = '>50K'", None),
        ("case when income = '>50K' then '>50K' else '<=50K' end", None),
        ("income = '>50K' or replace(income, '.', '') = 'rich'", None),
    ],
)
def test_a_recipe_can_mend_labels_but_not_overlook_them(label, expected):
    def rows(*labels):
        return pa.table({"x": range(len(labels)), "income": labels})

    fitted = sf.Recipe(sf.derive(y=label), target="y").fit(rows(">50K", "<=50K"))
    if expected:
        assert fitted.transform(rows(">50K.", "<=50K."))["y"].to_pylist() == expected
    with pytest.raises(sf.InvalidValueError, match="labels that the fit didn't see"):
        fitted.transform(rows("plenty." if expected else ">50K."))


@pytest.mark.parametrize("call", ["transform", "to_numpy", "to_sparse"])
@pytest.mark.parametrize("kind", [pa.table, pd.DataFrame])
def test_many_unseen_levels_are_never_silent(call, kind, recwarn):
    fitted = sf.Recipe(sf.one_hot()).fit(kind({"job": ["Private", "State"]}))
    getattr(fitted, call)(kind({"job": ["Private"] * 300 + ["Federal"] * 25}))
    assert not recwarn.list
    padded = kind({"job": ["Private"] * 300 + [" State"] * 40})
    with pytest.warns(sf.UnseenWarning, match="`job` .* 40 of 340 rows"):
        getattr(fitted, call)(padded)
    assert [(found["kind"], found["column"]) for found in sf.validate(fitted, padded).findings] == [("unseen", "job")]


def test_bytes_beneath_a_null_are_never_read():
    buffers = [b"\x01", np.array([0, 20, 40], np.int32), b"a" * 20 + b"\x80" * 20]
    texts = pa.Array.from_buffers(pa.string(), 2, [pa.py_buffer(buffer) for buffer in buffers])
    assert sf.Recipe(sf.derive(s="upper(s)")).fit_transform(pa.table({"s": texts}))[1]["s"].to_pylist() == [
        "A" * 20,
        None,
    ]


def test_fit_transform_refuses_what_fit_does_after_target_encoding():
    rows = pa.table({"c": list("aaaabbbb"), "y": [-7.0, 1, 2, 4] * 2})
    recipe = sf.Recipe(sf.target_encode("c", folds=4), sf.derive(r="1 / c"), target="y")
    for call in (recipe.fit, recipe.fit_transform):
        with pytest.raises(sf.InvalidValueError):
            call(rows)


def test_long_keys_count_against_the_memory_limit():
    table = pa.table({"key": [f"{row:02000}" for row in range(50_000)]})
    with pytest.raises(sf.DataError, match="memory limit"):
        sf.Recipe(sf.frequency("key")).fit(table, memory="300MB", threads=1)


def test_the_medians_of_many_drifting_groups_are_exact():
    rows = np.arange(4_000_000)
    table = pa.table({"group": rows % 600, "x": rows.astype(float)})
    fitted = sf.Recipe(sf.impute("x", by="group")).fit(table)
    filled = fitted.transform(pa.table({"group": np.arange(600), "x": pa.nulls(600, pa.float64())}))
    assert filled["x"].to_pylist() == [np.median(rows[group::600]) for group in range(600)]


@pytest.mark.parametrize("kind", [pa.decimal128(38, 0), pa.decimal256(50, 0)])
def test_ids_held_as_decimals_stay_apart(kind):
    ids = [10**18 + at for at in (1, 2, 1, 2)]
    table = pa.table({"id": pa.array(map(decimal.Decimal, ids), kind), "x": [1, 5, None, None]})
    fitted, out = sf.Recipe(sf.impute("x", by="id"), sf.derive(text="cast(id as string)")).fit_transform(table)
    assert out.to_pydict() == {"id": ids, "x": [1, 5, 1, 5], "text": list(map(str, ids))}
    assert [fitted.transform_one(row) for row in table.to_pylist()] == out.to_pylist()
    assert fitted.transform(table.to_pandas())["x"].tolist() == [1, 5, 1, 5]
    huge = pa.table({"id": pa.array([decimal.Decimal(10**30)], kind), "x": [1]})
    assert sf.Recipe(sf.log("id", kind="log10")).fit_transform(huge)[1]["id"].to_pylist() == [30]
    assert sf.profile(huge).columns["id"]["numbers"]["max"] == 1e30
    with pytest.raises(sf.DataError, match="too large for 64 bits"):
        fitted.transform(huge)


def test_nanoseconds_never_let_a_join_read_the_future():
    rows, quotes = (pa.table({"who": [1], "at": pa.array([at], pa.timestamp("ns"))}) for at in (100, 900))
    tables = {"quotes": quotes.append_column("price", [[9.0]])}
    with pytest.raises(sf.DataError, match="finer than a microsecond"):
        sf.Recipe(sf.asof_join("quotes", by="who", time="at")).fit_transform(rows, tables=tables)


@pytest.mark.parametrize("strategy", ["median", "mean", "mode"])
def test_gaps_in_groups_that_the_fit_lacked_are_counted(strategy):
    fitted = sf.Recipe(sf.impute("x", strategy=strategy, by="k")).fit(pa.table({"k": ["a", "b"], "x": [1.0, None]}))
    run = fitted.run(pa.table({"k": ["a", "b", "A", "A"], "x": [None, None, None, 2.0]}))
    assert (run.summary.count("filled"), run.summary.count("unseen")) == (3, 1)
