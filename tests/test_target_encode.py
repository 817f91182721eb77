"""Target encoding gives scikit-learn's values, and never shows a training row its own label."""

from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import TargetEncoder
from sklearn.utils import murmurhash3_32

import samefit as sf

PENGUINS = pd.read_csv(Path(__file__).parent.parent / "data" / "penguins.csv").dropna(subset="body_mass_g")
TARGETS = [
    ("body_mass_g", ["species", "island", "sex"], "continuous"),
    ("sex", ["species", "island"], "binary"),
    ("species", ["island", "sex"], "multiclass"),
]
RECIPE = sf.Recipe(sf.target_encode("c"), target="y")


def noise(rows, levels, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame({"c": [f"v{n}" for n in rng.integers(0, levels, rows)], "y": rng.integers(0, 2, rows)})


@pytest.mark.parametrize("smooth", ["auto", 0.0, 7.5])
@pytest.mark.parametrize(("target", "columns", "kind"), TARGETS)
def test_the_fit_and_each_fold_agree_with_scikit_learn(target, columns, kind, smooth):
    train = PENGUINS[[*columns, target]].dropna(subset=target).astype(dict.fromkeys(columns, object))
    train["id"] = np.arange(len(train))
    recipe = sf.Recipe(sf.target_encode(columns, smooth=smooth, folds=3, folds_by="id"), target=target, keep="id")
    fitted, (encoded, _) = recipe.fit_transform(train, output="numpy")

    def peer(rows):
        return TargetEncoder(target_type=kind, smooth=smooth).fit(rows[columns], rows[target])

    new = pd.concat([train[columns], pd.DataFrame([["new"] * len(columns)], columns=columns)])
    np.testing.assert_allclose(fitted.to_numpy(new), peer(train).transform(new), rtol=1e-12, atol=1e-15)
    assert fitted.feature_names == list(peer(train).get_feature_names_out())
    folds = np.array([abs(murmurhash3_32(str(key))) % 3 for key in train["id"]])
    for inside in (folds == fold for fold in range(3)):
        expected = peer(train[~inside]).transform(train[inside][columns])
        np.testing.assert_allclose(encoded[inside], expected, rtol=1e-12, atol=1e-15)


def training_values(way, train, samefit, folder):
    if way in ("numpy", "sparse"):
        matrix = RECIPE.fit_transform(train, output=way)[1][0]
        return (matrix.toarray() if way == "sparse" else matrix).ravel()
    if way == "run":
        return RECIPE.run(train)[1].output["c"].to_numpy()
    if way == "command":
        train.to_csv(folder / "in.csv", index=False)
        (folder / "r.yaml").write_text(RECIPE.to_yaml())
        samefit("run", "r.yaml", "in.csv", "-o", "out.parquet")
        return pl.read_parquet(folder / "out.parquet")["c"].to_numpy()
    return RECIPE.fit_transform(pl.from_pandas(train) if way == "polars" else train)[1]["c"].to_numpy()


@pytest.mark.parametrize("way", ["pandas", "polars", "numpy", "sparse", "run", "command"])
@pytest.mark.parametrize("levels", [50, 40_000])
def test_a_random_label_cannot_be_predicted_from_the_training_rows(way, levels, samefit, tmp_path):
    train = noise(10_000, levels)
    assert roc_auc_score(train["y"], training_values(way, train, samefit, tmp_path)) == pytest.approx(0.5, abs=0.03)


def test_in_sample_values_would_leak():
    train = noise(10_000, 40_000)
    assert roc_auc_score(train["y"], RECIPE.fit(train).transform(train, in_sample=True)["c"]) > 0.95


def test_a_row_s_label_never_reaches_its_own_value():
    train = noise(40, 4)
    before = RECIPE.fit_transform(train)[1]["c"]
    for row in range(0, 40, 7):
        flipped = train.assign(y=train["y"] ^ (train.index == row))
        after = RECIPE.fit_transform(flipped)[1]["c"]
        assert after[row] == before[row]
        assert not after.equals(before)


def test_levels_that_cycle_with_the_rows_are_spread_over_the_folds():
    level = np.arange(1000) % 5
    _, out = RECIPE.fit_transform(pd.DataFrame({"c": level, "y": level * 10.0}))
    np.testing.assert_allclose(out["c"], level * 10.0)


def test_folds_follow_positions_across_threads_parts_and_filters(samefit, tmp_path):
    train = pa.Table.from_pandas(noise(400_000, 1000).assign(n=np.arange(400_000)))
    recipe = sf.Recipe(sf.filter("n >= 150000"), sf.target_encode("c"), target="y", keep="n")
    fitted, expected = recipe.fit_transform(train, threads=1)
    parts = pa.Table.from_batches(train.to_batches(7777))
    assert recipe.fit_transform(parts, threads=4)[1]["c"].equals(expected["c"])
    pl.from_arrow(train).write_parquet(tmp_path / "in.parquet", row_group_size=50_000)
    pl.from_arrow(train).write_csv(tmp_path / "in.csv")
    for path in tmp_path / "in.parquet", tmp_path / "in.csv":
        assert recipe.fit_transform(path, threads=3)[1]["c"].equals(expected["c"])
    assert recipe.fit_transform(train[::-1])[0].to_json() == fitted.to_json()


def test_later_steps_learn_from_the_full_fit_s_values():
    train = noise(500, 20)
    full = RECIPE.fit(train).transform(train, in_sample=True)["c"]
    _, scaled = sf.Recipe(sf.target_encode(), sf.scale(), target="y").fit_transform(train)
    expected = (RECIPE.fit_transform(train)[1]["c"] - full.mean()) / full.std(ddof=0)
    np.testing.assert_allclose(scaled["c"], expected, atol=1e-12)


def test_later_steps_may_name_the_columns_of_classes():
    for target, made in ("sex", "island"), ("species", "island_Gentoo"):
        recipe = sf.Recipe(sf.select(["island"]), sf.target_encode("island"), sf.scale(made), target=target)
        assert recipe.fit(PENGUINS).transform(PENGUINS, in_sample=True)[made].std(ddof=0) == pytest.approx(1)


def test_integers_are_classes_when_asked_and_unlabelled_rows_only_receive():
    train = pa.table({"c": ["a", "a", "b", "b", "z"], "y": [1, 2, 3, 3, None]})
    fitted = sf.Recipe(sf.target_encode("c", smooth=0, target_type="classes"), target="y").fit(train)
    assert fitted.transform_one({"c": "a"}) == {"c_1": 0.5, "c_2": 0.5, "c_3": 0}
    assert fitted.transform_one({"c": "z"}) == {"c_1": 0.25, "c_2": 0.25, "c_3": 0.5}
    assert fitted.run(pa.table({"c": ["a", "new", None]})).summary.count("unseen", "c") == 2


def test_the_rows_of_the_fit_are_refused_however_they_come(samefit, tmp_path):
    train = noise(300, 10).assign(x=np.arange(300))
    fitted = sf.Fitted.from_json(RECIPE.fit(train).to_json())
    for rows in train, train[::-1], train.drop(columns="y"), pl.from_pandas(train), train.astype({"x": float}):
        for transform in fitted.transform, fitted.run, fitted.to_numpy, fitted.to_sparse:
            with pytest.raises(sf.DataError, match="fit_transform"):
                transform(rows)
            transform(rows, in_sample=True)
    for others in train[1:], train[:0], train.assign(y=1 - train["y"]), train.assign(x=0).drop(columns="y"):
        assert len(fitted.transform(others)) == len(others)
    fitted.save(tmp_path / "f.json")
    command, text = ["transform", "f.json", "-", "-o", "-"], train.to_csv(index=False)
    assert "--in-sample" in samefit(*command, stdin=text, code=2).stderr
    assert len(samefit(*command, "--in-sample", stdin=text).stdout.splitlines()) == 301


def test_after_an_aggregate_its_rows_are_the_ones_dealt_into_folds():
    events = pd.concat([noise(2000, 8000).assign(user=np.arange(2000), t=t) for t in (0, 1)])
    steps = [sf.aggregate(by=["user", "c"], features={"y": {"max": "y"}, "n": {"count": "t"}})]
    recipe = sf.Recipe(*steps, sf.target_encode("c", suffix="_mean"), sf.derive(x="c_mean"), target="y")
    fitted, out = recipe.fit_transform(events)
    assert roc_auc_score(out["y"], out["x"]) == pytest.approx(0.5, abs=0.06)
    with pytest.raises(sf.DataError, match="very rows"):
        fitted.transform(events)


def test_encoded_values_cannot_go_through_a_window():
    window = sf.window(by="user", order_by="t", features={"recent": {"mean": "c", "rows": 3}})
    with pytest.raises(sf.RecipeError, match="leak"):
        sf.Recipe(sf.target_encode("c"), window, target="y").fit(noise(50, 5).assign(user=1, t=np.arange(50)))


def test_rejects_hold_only_the_input_s_columns():
    train = noise(50, 3).assign(x=np.arange(50))
    _, run = sf.Recipe(sf.require("x > 0", invalid="quarantine"), sf.target_encode("c"), target="y").run(
        pa.table(train)
    )
    assert (run.rejects.column_names, len(run.rejects), len(run.output)) == (["c", "y", "x", "reason"], 1, 49)


@pytest.mark.parametrize(
    ("options", "target", "complaint"),
    [
        ({}, None, "`target`"),
        ({"folds_by": "y"}, "y", "leak"),
        ({"folds_by": "c"}, "y", "leak"),
        ({"columns": "y"}, "y", "target"),
        ({"folds_by": "one"}, "y", "one fold"),
        ({"folds": 1}, "y", "from 2"),
        ({"smooth": -1}, "y", "number of rows"),
        ({"smooth": "most"}, "y", "`auto` or a number"),
        ({}, "name", "300 classes"),
        ({}, "gaps", "no values"),
    ],
)
def test_mistakes(options, target, complaint):
    train = noise(300, 5).assign(one=1, name=[f"n{n}" for n in range(300)], gaps=np.nan)
    with pytest.raises(sf.Error, match=complaint):
        sf.Recipe(sf.target_encode(**{"columns": "c", **options}), target=target).fit_transform(train)
