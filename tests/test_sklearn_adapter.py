"""`sf.sklearn.Transformer` inside scikit-learn."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import Pipeline
from sklearn.utils import estimator_checks

import samefit as sf

PENGUINS = pd.read_csv(Path(__file__).parent.parent / "data/penguins.csv")
X, Y = PENGUINS.drop(columns="species"), PENGUINS.species
RECIPE = sf.Recipe(sf.impute(), sf.one_hot(), sf.scale())

NUMERIC = sf.sklearn.Transformer(sf.Recipe(sf.impute(), sf.scale()))


@estimator_checks.parametrize_with_checks([NUMERIC])
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_set_output_transform,
        estimator_checks.check_set_output_transform_pandas,
        estimator_checks.check_set_output_transform_polars,
        estimator_checks.check_global_output_transform_pandas,
        estimator_checks.check_transformer_get_feature_names_out,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
    ],
)
def test_its_checks_of_names_and_output(check):
    check("Transformer", clone(NUMERIC))


def test_step_options_are_tuned():
    pipeline = Pipeline([("prepare", sf.sklearn.Transformer(RECIPE)), ("model", LogisticRegression())])
    assert cross_val_score(pipeline, X, Y, cv=3).mean() > 0.97
    grid = {"prepare__scale__method": ["maxabs", "robust"], "prepare__impute__by": [None, "island"]}
    search = GridSearchCV(pipeline, grid, cv=3).fit(X, Y)
    best = search.best_estimator_["prepare"].fitted_.recipe.to_dict()["steps"]
    assert best[2] == {"scale": {"method": "robust"}}
    assert pipeline["prepare"].recipe == RECIPE
    with pytest.raises(ValueError, match="scale__methd"):
        pipeline.set_params(prepare__scale__methd="robust")


def test_in_a_column_transformer_with_names():
    parts = make_column_transformer(
        (sf.sklearn.Transformer(RECIPE), ["sex", "body_mass_g"]),
        (sf.sklearn.Transformer(sf.Recipe(sf.lump(min_count=100))), ["island"]),
        verbose_feature_names_out=False,
    )
    out = parts.set_output(transform="pandas").fit_transform(X[::-1])
    assert list(out) == list(parts.get_feature_names_out()) == ["sex_female", "sex_male", "body_mass_g", "island"]
    assert out.index.equals(X.index[::-1])
    assert set(out.island) == {"Biscoe", "Dream", "other"}


def test_no_row_is_ever_dropped():
    frame, label = pd.DataFrame({"x": [1.0, 3.0, 100.0]}), np.array([1, 1, 0])
    recipe = sf.Recipe(sf.filter("y > 0"), sf.log("y"), sf.scale(), target="y")
    assert sf.sklearn.Transformer(recipe).fit_transform(frame, label).ravel().tolist() == [-1, 1, 98]
    with pytest.raises(sf.Error, match="drops 1"):
        sf.sklearn.Transformer(sf.Recipe(sf.filter("x < 5"))).fit_transform(frame)


@pytest.mark.parametrize("levels", [50, 3500])
def test_training_rows_are_encoded_out_of_fold(levels):
    rng = np.random.default_rng(0)
    ids, label = pd.DataFrame({"id": rng.integers(0, levels, 4000).astype(str)}), rng.integers(0, 2, 4000)
    transformer = sf.sklearn.Transformer(sf.Recipe(sf.target_encode("id")))
    assert roc_auc_score(label, transformer.fit_transform(ids, label)[:, 0]) == pytest.approx(0.5, abs=0.04)
    assert roc_auc_score(label, transformer.transform(ids)[:, 0]) > 0.55
