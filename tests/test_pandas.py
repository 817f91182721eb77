"""pandas 2 and 3."""

import datetime as dt
import decimal
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import samefit as sf

pytestmark = pytest.mark.portable


def test_the_index_and_untouched_columns_come_back_as_they_were():
    frame = pd.DataFrame(
        {
            "x": [1.0, 2.0, 3.0],
            "kind": pd.Categorical(["b", "a", None], categories=["b", "a"], ordered=True),
            "count": pd.array([1, None, 3], dtype="UInt8"),
            "things": [[1], {"a": 2}, None],
            "words": pd.Series(["a", None, ""], dtype=object),
            "wait": pd.to_timedelta([1, 2, 3], unit="h"),
            "at": pd.date_range("2024-01-01", periods=3, tz="Asia/Tokyo"),
        }
    ).set_axis(pd.MultiIndex.from_tuples([("u", 2), ("u", 2), ("v", 1)], names=["who", "n"]))
    _, out = sf.Recipe(sf.filter("x <> 2"), sf.scale("x")).fit_transform(frame)
    pd.testing.assert_frame_equal(out, frame.iloc[[0, 2]].assign(x=[-1.0, 1.0]))
    assert out.attrs["samefit.formula"]["x"] == "(x - 2) / 1"


def test_changing_the_output_leaves_the_input_alone():
    frame = pd.DataFrame({"x": [1.0, 2.0], "y": [5, 6]})
    _, out = sf.Recipe(sf.scale("x")).fit_transform(frame)
    out.loc[0, "y"] = 99
    assert frame.y.tolist() == [5, 6]


@pytest.mark.parametrize(
    "values",
    [
        pd.array([1, None, 3], dtype="Int64"),
        pd.array([1, None, 3], dtype="Float32"),
        np.array([1, np.nan, 3], np.float16),
        np.array([1, np.nan, 3], ">f8"),
        np.array([1, 0, np.nan, 0, 3])[::2],
        pd.Categorical([1, None, 3]),
        pd.Series([1, pd.NA, 3.0], dtype=object),
        pd.Series([np.int8(1), "?", decimal.Decimal(3)], dtype=object),
        pd.array([1, None, 3], dtype="int16[pyarrow]"),
    ],
)
def test_numbers_of_any_dtype(values):
    _, out = sf.Recipe(sf.impute(), read={"missing": ["?"]}).fit_transform(pd.DataFrame({"x": values}))
    assert out.x.tolist() == [1.0, 2.0, 3.0]


@pytest.mark.parametrize("dtype", [object, "string[python]", "string[pyarrow]", "category"])
def test_text_of_any_dtype(dtype):
    frame = pd.DataFrame({"c": pd.Series(["b", None, " ", "a"], dtype=dtype)})
    _, out = sf.Recipe(sf.ordinal()).fit_transform(frame)
    assert out.c.tolist() == [1, pd.NA, pd.NA, 0]


def test_output_types_do_not_follow_the_values():
    recipe = sf.Recipe(sf.derive(n="length(c)", long="n > 1", up="upper(c)"), sf.ordinal("c"))
    fitted, whole = recipe.fit_transform(pd.DataFrame({"c": ["a", "bb"]}))
    assert fitted.transform(pd.DataFrame({"c": [np.nan]})).dtypes.equals(whole.dtypes)


def test_times():
    frame = pd.DataFrame({"at": pd.to_datetime(["2024-03-10 07:30Z", None]), "day": [dt.date(1969, 12, 31), None]})
    recipe = sf.Recipe(sf.derive(h="hour(at)", next="date_add(day, 1)", same="at"), timezone="America/New_York")
    _, out = recipe.fit_transform(frame)
    assert out.iloc[0, 2:].tolist() == [3, pd.Timestamp("1970-01-01"), frame["at"][0]]
    assert out.iloc[1].isna().all()


def test_text_among_numbers_is_not_passed_over():
    with pytest.raises(sf.Error, match=r"`x` mixes text, such as 'n/k' in row 2"):
        sf.Recipe(sf.scale()).fit(pd.DataFrame({"x": [1, 2, "n/k", 4]}))


def test_rejects_keep_their_index():
    frame = pd.DataFrame({"x": [1.0, 0.0, 4.0]}, index=["a", "b", "c"])
    _, run = sf.Recipe(sf.log(kind="log2"), invalid="quarantine").run(frame)
    assert run.output.x.to_dict() == {"a": 0.0, "c": 2.0}
    assert run.rejects.x.to_dict() == {"b": 0.0}
    assert "step 1 (log)" in run.rejects.reason["b"]


def test_pyarrow_is_not_needed():
    script = """
import sys
sys.modules["pyarrow"] = None
import pandas as pd, samefit as sf
_, out = sf.Recipe(sf.impute(), sf.one_hot()).fit_transform(pd.DataFrame({"x": [1, None], "c": ["a", None]}))
print(out.to_dict("list"))
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False)
    assert done.stdout == "{'x': [1.0, 1.0], 'c_a': [1, 1]}\n", done.stderr


def test_intervals_are_levels():
    _, out = sf.Recipe(sf.one_hot()).fit_transform(pd.DataFrame({"age": pd.cut([5, 50], [0, 18, 99])}))
    assert out.to_dict("list") == {"age_(0, 18]": [1, 0], "age_(18, 99]": [0, 1]}
