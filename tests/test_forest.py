"""`impute` by a random forest, beside scikit-learn's."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from peers import forest_errors, learned

import samefit as sf

DATA = Path(__file__).parents[1] / "data"


def forest(column, **settings):
    return sf.Recipe(sf.impute(column, strategy="forest"), **settings)


def test_a_number_is_within_a_tenth_of_sklearns_error():
    weather = pd.read_csv(DATA / "weather.csv").iloc[::3]
    ours, theirs = forest_errors(weather, "temp", ["origin", "month", "hour", "humid", "wind_gust", "pressure"])
    assert ours < 1.1 * theirs


def test_many_rare_levels_cost_less_than_half_again_sklearns_error():
    """A level with fewer than two rows in the fit counts as missing, where scikit-learn has a column for each."""
    ours, theirs = forest_errors(pd.read_csv(DATA / "planes.csv"), "seats", ["year", "model", "engines"])
    assert ours < 1.5 * theirs


def test_a_category_is_within_two_points_of_sklearns_error_rate():
    planes = pd.read_csv(DATA / "planes.csv")
    ours, theirs = forest_errors(planes, "manufacturer", ["year", "seats", "engine", "speed"])
    assert ours < theirs + 0.02
    penguins = pd.read_csv(DATA / "penguins.csv")
    ours, theirs = forest_errors(penguins, "species", ["island", "bill_length_mm", "flipper_length_mm", "sex"])
    assert ours < theirs + 0.02


def test_gaps_booleans_and_text_all_inform_it():
    rng = np.random.default_rng(0)
    gap, flag, kind = rng.random(600) < 0.3, rng.random(600) < 0.5, rng.integers(0, 3, 600)
    y = 100.0 * gap + 10 * flag + kind
    table = pa.table(
        {"x": pa.array(rng.normal(size=600), mask=gap), "flag": flag, "kind": np.array(["c", "a", "b"])[kind]}
    )
    fitted = forest("y").fit(table.append_column("y", [y]))
    filled = fitted.run(table.append_column("y", pa.nulls(600, pa.float64())))
    np.testing.assert_allclose(filled.output["y"], y, atol=1e-9)
    assert filled.summary.count("filled") == 600
    assert fitted.transform_one({"x": None, "flag": None, "kind": "new", "y": None})["y"] >= 100
    assert fitted.transform_one({"x": 0.0, "flag": True, "kind": "a", "y": -5.0})["y"] == -5


def test_an_id_does_not_mislead_it():
    rng = np.random.default_rng(0)
    x = rng.normal(size=400)
    table = pa.table({"id": [f"id{row}" for row in range(400)], "x": x, "y": pa.array(x, mask=np.arange(400) >= 300)})
    filled = forest("y").fit_transform(table)[1]["y"].to_numpy()
    assert np.abs(filled - x)[300:].mean() < 0.05


def test_it_passes_over_the_target_and_kept_columns():
    table = pa.table({"id": [1, 2, 3], "x": [1.0, None, 3.0], "z": [1, 2, 3], "label": [1, 2, 3]})
    fitted = forest("x", target="label", keep="id").fit(table)
    assert learned(fitted, "impute")["x"]["forest"]["using"] == ["z"]


def test_it_sees_the_flags_of_an_earlier_step():
    table = pa.table({"kind": ["a", "b"] * 200, "y": [1.0, 5.0] * 199 + [None, None]})
    _, out = sf.Recipe(sf.one_hot(), sf.impute("y", strategy="forest")).fit_transform(table)
    assert out["y"].to_pylist()[-2:] == [1, 5]


def test_repeated_rows_weigh_as_much_as_they_occur():
    table = pa.table({"x": [0] * 1001, "y": [0.0] * 800 + [10.0] * 200 + [None]})
    assert forest("y").fit_transform(table)[1]["y"][1000].as_py() == 2


def test_extreme_values_fill_within_their_range():
    y = [1.7e308, -1.7e308, 1e-300, 1.7e308, None]
    filled = forest("y").fit_transform(pa.table({"x": [1e308, -1e308, 0, 1.7e308, 1.7e308], "y": y}))[1]["y"][4]
    assert 1e307 < filled.as_py() <= 1.7e308


def test_a_sampled_forest_is_small_and_the_same_for_any_order_and_threads():
    rng = np.random.default_rng(0)
    x = rng.normal(size=80_000)
    table = pa.table({"x": x, "y": 3 * x + rng.normal(size=len(x))})
    fitted = forest("y").fit(table, threads=2)
    shuffled = pa.Table.from_batches(table.take(rng.permutation(len(x))).to_batches(9000))
    assert forest("y").fit(shuffled, threads=3).to_json() == fitted.to_json()
    assert len(fitted.to_json()) < 600_000
    assert len(repr(fitted.explain())) < 1000
    grid = np.linspace(-2, 2, 200)
    filled = fitted.transform(pa.table({"x": grid, "y": pa.nulls(200, pa.float64())}))["y"].to_numpy()
    assert np.abs(filled - 3 * grid).mean() < 0.2
