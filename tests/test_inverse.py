"""The way back."""

import datetime as dt
import json
import pickle
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.preprocessing import MinMaxScaler, StandardScaler

import samefit as sf

PENGUINS = Path(__file__).parent.parent / "data" / "penguins.csv"
ORDERS = pa.table(
    {
        "id": [7, 8, 9, 10],
        "amount": [0.0, 12.5, None, 4000.0],
        "city": ["Pune", "Lyon", None, "007"],
        "size": ["low", "high", "mid", None],
    }
)


def quietly(fitted, data):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        return fitted.inverse_transform(data)


def test_a_chain_comes_back_under_its_first_names():
    steps = [
        sf.rename(amount="spent"),
        sf.log("spent", kind="log1p"),
        sf.one_hot("city"),
        sf.ordinal("size", order=["low", "mid", "high"]),
        sf.scale(["spent", "size", "city_Pune"]),
        sf.rename(spent="x", city_Lyon="lyon"),
    ]
    fitted, out = sf.Recipe(*steps, keep="id").fit_transform(ORDERS)
    back = quietly(fitted, out)
    assert back.column_names == ORDERS.column_names
    assert back.drop_columns("amount").to_pydict() == ORDERS.drop_columns("amount").to_pydict()
    assert back["amount"].to_pylist() == pytest.approx(ORDERS["amount"].to_pylist(), abs=1e-9)


@pytest.mark.parametrize("options", [{"kind": "log10"}, {"kind": "log2"}, {"base": 3}, {"base": 0.5}])
def test_a_log_is_undone_in_its_own_base(options):
    base = {"log10": 10, "log2": 2}.get(options.get("kind"), options.get("base"))
    fitted = sf.Recipe(sf.log(**options)).fit(pa.table({"x": [1.0]}))
    assert quietly(fitted, pa.table({"x": [3, -1, 0]}))["x"].to_pylist() == [base**3, 1 / base, 1]


@pytest.mark.parametrize(
    ("step", "peer"),
    [(sf.scale(), StandardScaler()), (sf.scale(method="minmax", range=[-2, 3]), MinMaxScaler((-2, 3)))],
)
def test_scaling_is_undone_as_scikit_learn_does(step, peer):
    train = pd.read_csv(PENGUINS).select_dtypes("number")
    new = pd.DataFrame(np.random.default_rng(0).normal(size=(50, train.shape[1])), range(50, 0, -1), train.columns)
    back = quietly(sf.Recipe(step).fit(train), new)
    np.testing.assert_allclose(back, peer.fit(train).inverse_transform(new), rtol=1e-12)
    assert back.index.equals(new.index)


def test_only_the_columns_present_are_undone_and_others_pass():
    fitted = sf.Recipe(sf.log("amount", kind="log1p"), sf.one_hot("city")).fit(ORDERS)
    back = quietly(fitted, pl.DataFrame({"note": ["a"], "amount": [np.log(3)]}))
    assert back.to_dicts() == [{"note": "a", "amount": pytest.approx(2)}]
    with pytest.raises(sf.DataError, match="none of the columns"):
        fitted.inverse_transform(pl.DataFrame({"note": ["a"]}))


def test_markers_for_missing_do_not_apply_to_the_output():
    fitted, out = sf.Recipe(sf.ordinal("size"), read={"missing": [0]}).fit_transform(ORDERS.select(["size"]))
    assert quietly(fitted, out)["size"] == ORDERS["size"]


@pytest.mark.parametrize("drop", ["none", "first", "last"])
def test_flags_give_levels_of_the_source_s_type(drop):
    table = pa.table(
        {"n": [3, 2**60, 3, None], "b": [True, False, True, True], "d": [dt.date(2024, 1, d) for d in (1, 2, 3, 1)]}
    )
    fitted, out = sf.Recipe(sf.one_hot(["n", "b", "d"], drop=drop)).fit_transform(table)
    assert quietly(sf.Fitted.from_json(fitted.to_json()), out).to_pydict() == table.to_pydict()


def test_an_unseen_level_comes_back_missing():
    fitted = sf.Recipe(sf.one_hot("a"), sf.ordinal("b")).fit(pa.table({"a": ["x", "y"], "b": ["x", "y"]}))
    out = fitted.transform(pa.table({"a": ["new", "y"], "b": ["x", "new"]}))
    assert quietly(fitted, out).to_pydict() == {"a": [None, "y"], "b": ["x", None]}


def test_some_of_a_group_s_flags_stay_as_they_are():
    fitted, out = sf.Recipe(sf.one_hot("city")).fit_transform(ORDERS)
    with pytest.warns(sf.LossWarning, match="all of its flags"):
        assert fitted.inverse_transform(out.select(["city_Pune"])).to_pydict() == {"city_Pune": [1, 0, 0, 0]}


@pytest.mark.parametrize(
    ("step", "values", "complaint"),
    [
        (sf.ordinal("c"), {"c": [0.7]}, "code of any level"),
        (sf.ordinal("c"), {"c": [2]}, "code of any level"),
        (sf.one_hot("c"), {"c_a": [1], "c_b": [1]}, "one-hot"),
        (sf.one_hot("c"), {"c_a": [0.3], "c_b": [0.7]}, "one-hot"),
        (sf.log("x"), {"x": [1000.0]}, "outside"),
    ],
)
def test_values_that_the_step_cannot_have_made_are_refused(step, values, complaint):
    train = pa.table({"c": ["a", "b"], "x": [1.0, 2.0]})
    with pytest.raises(sf.InvalidValueError, match=complaint):
        sf.Recipe(step).fit(train).inverse_transform(pa.table(values))
    lenient = sf.Recipe(step, invalid="missing").fit(train)
    assert lenient.inverse_transform(pa.table(values)).column(0).to_pylist() == [None]


def test_a_step_that_loses_information_says_so():
    steps = [sf.log("amount", kind="log1p"), sf.impute("amount"), sf.hash("city", buckets=4), sf.scale("amount")]
    fitted, out = sf.Recipe(*steps).fit_transform(ORDERS)
    with pytest.warns(sf.LossWarning) as caught:
        back = fitted.inverse_transform(out)
    assert str(caught[0].message).splitlines() == [
        "`amount`: step 2 (impute) loses information: filled values stay filled.",
        "`city`: step 3 (hash) loses information, and can't be undone.",
    ]
    assert back["amount"].to_pylist() == pytest.approx([0, 12.5, 12.5, 4000], abs=1e-9)
    assert back["city"] == out["city"]


def test_of_two_ways_back_the_one_that_loses_nothing_is_taken():
    steps = [sf.log("amount", kind="log1p", suffix="_log"), sf.impute("amount")]
    fitted, out = sf.Recipe(*steps).fit_transform(ORDERS.select(["amount"]))
    assert quietly(fitted, out).to_pydict() == {"amount": pytest.approx([0, 12.5, None, 4000])}


def test_two_columns_never_share_a_name():
    fitted, out = sf.Recipe(sf.rename(amount="x"), sf.derive(amount="id * 2")).fit_transform(ORDERS)
    with pytest.raises(sf.DataError, match="Both `x` and `amount`"):
        fitted.inverse_transform(out)


def test_explain_gives_an_inverse_that_is_right():
    steps = [sf.log("amount", kind="log1p"), sf.scale("amount", method="minmax", range=[-1, 1]), sf.scale("amount")]
    fitted, out = sf.Recipe(*steps, sf.frequency("city")).fit_transform(ORDERS)
    inverses = {column["name"]: column["inverse"] for column in fitted.explain()["columns"]}
    formula = inverses["amount"]["formula"]
    assert eval(formula, {"expm1": np.expm1, "amount": out["amount"][1].as_py()}) == pytest.approx(12.5)
    assert f"inverse: amount = {formula}" in repr(fitted.explain())
    assert inverses["id"] is None
    assert inverses["city"]["column"] is None


@pytest.mark.parametrize("extension", ["csv", "parquet"])
def test_the_command(samefit, tmp_path, extension):
    (tmp_path / "in.csv").write_text("x,zip,c\n1,007,a\n100,010,b\n,011,a\n")
    (tmp_path / "r.yaml").write_text("steps: [impute: {columns: x}, log: {kind: log10}, one_hot: {columns: c}]\n")
    samefit("run", "r.yaml", "in.csv", "-o", f"out.{extension}", "--save", "f.json")
    done = samefit("invert", "f.json", f"out.{extension}", "-o", "-")
    back = pl.read_csv(done.stdout.encode(), schema_overrides={"zip": pl.String})
    assert back.to_dict(as_series=False) == {
        "x": pytest.approx([1, 100, 50.5]),
        "zip": ["007", "010", "011"],
        "c": ["a", "b", "a"],
    }
    assert "filled values stay filled" in done.stderr


def log_normal(rows, seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=rows)
    return pa.table({"x": x, "y": np.exp(3 + 0.5 * x + rng.normal(0, 0.8, rows))})


@pytest.mark.parametrize(
    "steps",
    [
        [sf.log("y")],
        [sf.log("y", kind="log1p")],
        [sf.log("y", kind="log10")],
        [sf.log("y", base=0.3)],
        [sf.log("y", kind="log2"), sf.scale("y")],
        [sf.scale("y", method="maxabs"), sf.log("y"), sf.scale("y", method="minmax", range=[-1, 1])],
    ],
)
def test_smeared_predictions_add_up_where_plain_ones_fall_short(steps):
    new = log_normal(100_000, 1)
    fitted, (X, y) = sf.Recipe(*steps, target="y").fit_transform(log_normal(100_000, 0), output="numpy")
    model = LinearRegression().fit(X, y)
    calibrated = pickle.loads(pickle.dumps(fitted.calibrate(actual=y, predicted=model.predict(X))))
    predicted, total = model.predict(fitted.to_numpy(new)), new["y"].to_numpy().sum()
    assert fitted.inverse_target(predicted).sum() < 0.8 * total
    assert calibrated.inverse_target(predicted).sum() == pytest.approx(total, rel=0.02)


def test_smearing_is_the_mean_of_exp_of_the_residuals(samefit, tmp_path):
    plain, out = sf.Recipe(sf.log("y", kind="log1p"), target="y").fit_transform(
        pa.table({"x": [0, 1], "y": [1.0, 7.0]})
    )
    fitted = plain.calibrate(out["y"], pd.Series(np.log([4, 4])))
    assert (plain.smearing, json.loads(fitted.to_json())["smearing"]) == (None, pytest.approx(1.25))
    assert fitted.inverse_target([[np.log(4)], [np.nan]]).ravel() == pytest.approx([4, np.nan], nan_ok=True)
    assert quietly(fitted, out)["y"].to_pylist() == pytest.approx([1, 7])
    fitted.save(tmp_path / "f.json")
    done = samefit("invert", "f.json", "-", "-o", "-", "--predictions", stdin=f"y\n{np.log(4)}\n")
    assert float(done.stdout.split()[1]) == pytest.approx(4)


def test_predicted_classes_come_back_as_labels():
    fitted = sf.Recipe(sf.ordinal("size"), target="size").fit(ORDERS)
    assert fitted.inverse_target([2, 0]).tolist() == ["mid", "high"]


@pytest.mark.parametrize(
    ("recipe", "complaint"),
    [
        (sf.Recipe(sf.log("x", kind="signed")), "no `target`"),
        (sf.Recipe(sf.derive(y="ln(y)"), target="y"), "can't be undone"),
        (sf.Recipe(sf.derive(z="ln(y)"), target="z"), "can't be undone"),
    ],
)
def test_a_target_with_no_way_back_is_refused(recipe, complaint):
    with pytest.raises(sf.RecipeError, match=complaint):
        recipe.fit(log_normal(5, 0)).inverse_target([1.0])


def test_calibration_that_would_be_wrong_is_refused():
    train = log_normal(50, 0)
    for step in sf.scale("y"), sf.log("y", kind="signed"):
        with pytest.raises(sf.RecipeError, match="one `log` step"):
            sf.Recipe(step, target="y").fit(train).calibrate([1], [1])
    fitted, raw = sf.Recipe(sf.log("y"), target="y").fit(train), train["y"].to_numpy()
    for actual, predicted, complaint in [
        (raw, np.log(raw), "same units"),
        ([1, 2], [1], "one of each"),
        ([1, None], [1, 2], "missing"),
        (["a"], [1], "numbers"),
    ]:
        with pytest.raises(sf.DataError, match=complaint):
            fitted.calibrate(actual, predicted)


def test_calibrating_in_other_units_is_refused():
    prices = np.random.default_rng(0).lognormal(12, 0.5, 200)
    fitted, out = sf.Recipe(sf.log("y"), sf.scale("y"), target="y").fit_transform(pa.table({"y": prices}))
    with pytest.raises(sf.DataError, match="same units"):
        fitted.calibrate(actual=np.log(prices), predicted=out["y"].to_numpy())


def test_small_prices_are_not_taken_for_their_logs():
    rng = np.random.default_rng(0)
    logs = rng.normal(0.6, 0.5, 500)
    fitted = sf.Recipe(sf.log("price"), target="price").fit(pa.table({"x": logs, "price": np.exp(logs)}))
    predicted = logs + rng.normal(0, 0.2, 500)
    assert fitted.calibrate(actual=logs, predicted=predicted).smearing == pytest.approx(np.exp(logs - predicted).mean())
    with pytest.raises(sf.DataError, match="same units"):
        fitted.calibrate(actual=np.exp(logs), predicted=predicted)
