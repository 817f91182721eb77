"""Profiles, suggested recipes and drift on the real tables."""

import os
from pathlib import Path

import numpy as np
import pytest
from inspection import assert_agrees_with_scipy, assert_runs_unedited, halves, load
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from spark import sessions

import samefit as sf

from .test_tables import DISTINCT, READ, TABLES

DATA = Path(os.environ["SAMEFIT_DATA"])
PARQUET = sorted(DATA.glob("parquet/*.parquet"))


@pytest.mark.parametrize("name", TABLES)
def test_profiles_give_the_known_values(name):
    (shape, missing, medians), read = TABLES[name], READ.get(name, {})
    profile = sf.profile(DATA / name, read=read)
    columns = profile.columns
    assert (profile["rows"], len(columns)) == shape
    assert {name: column["missing"] for name, column in columns.items() if column["missing"]} == missing
    assert {name: columns[name]["numbers"]["quantiles"]["0.5"] for name in medians} == pytest.approx(medians, abs=1e-9)
    assert all(columns[column]["distinct"] == count for column, count in DISTINCT.get(name, {}).items())
    assert_agrees_with_scipy(profile, load(DATA / name, **read))


def test_profiles_are_identical_on_spark():
    with sessions.session() as spark:
        for name in ("adult.data.gz", "bank.csv", "online_retail.csv.gz", "telco_churn.csv", "housing.csv"):
            expected = sf.profile(DATA / name).to_json()
            assert sf.profile(sf.spark.files(spark, DATA / name)).to_json() == expected
            assert sf.profile(sessions.to_spark(spark, load(DATA / name)).repartition(3)).to_json() == expected


def test_known_sentinels():
    found = {
        name: {value: rows for column in sf.profile(DATA / name)["columns"] for value, rows in column["sentinels"]}
        for name in ("adult.data.gz", "bank.csv", "housing.csv", "flights.csv.gz", "online_retail.csv.gz")
    }
    assert found["adult.data.gz"] == {"?": 583, 99999: 159} and found["bank.csv"] == {"unknown": 3705, -1: 3705}
    assert found["housing.csv"] == found["flights.csv.gz"] == {}


@pytest.mark.parametrize("name", TABLES)
def test_the_suggested_recipe_runs_unedited(name, samefit, tmp_path):
    assert assert_runs_unedited(samefit, tmp_path, DATA / name).size


@pytest.mark.parametrize("path", PARQUET, ids=lambda path: path.stem)
def test_and_on_every_parquet_file(path):
    _, run = sf.suggest(path).recipe.run(path)
    assert run.summary.rows_in == sf.profile(path)["rows"]


@pytest.mark.parametrize("name", TABLES)
def test_random_halves_give_no_drift(name):
    table = load(DATA / name)
    for seed in range(5):
        assert sf.drift(*halves(table, seed)).findings == []


@pytest.mark.parametrize(
    ("name", "target"),
    [("adult.data.gz", "column_15"), ("telco_churn.csv", "Churn"), ("housing.csv", "median_house_value")],
)
def test_a_linear_model_does_at_least_as_well(name, target):
    frame, scores = load(DATA / name).to_pandas(), []
    is_number = frame[target].dtype.kind in "if"

    def score(train, test):
        model = (Ridge() if is_number else LogisticRegression(max_iter=2000)).fit(*train)
        if is_number:
            return r2_score(test[1], model.predict(test[0]))
        return roc_auc_score(test[1], model.decision_function(test[0]))

    for folds in KFold(5, shuffle=True, random_state=1).split(frame):
        train, test = (frame.iloc[rows] for rows in folds)
        fitted, run = sf.suggest(train, target).recipe.run(train)
        outputs = run.output, fitted.run(test).output
        ours = [(output[fitted.feature_names].to_numpy(float), output[target]) for output in outputs]
        # Both are scored on the rows that aren't in quarantine. An id is no feature of the usual recipe either.
        test, unused = test.loc[outputs[1].index], [target, *fitted.recipe.to_dict().get("keep", [])]
        usual = make_column_transformer(
            (
                make_pipeline(SimpleImputer(strategy="median"), StandardScaler()),
                make_column_selector(dtype_include="number"),
            ),
            remainder=OneHotEncoder(handle_unknown="ignore"),
        ).fit(train.drop(columns=unused))
        scores.append([score(*ours), score(*((usual.transform(rows), rows[target]) for rows in (train, test)))])
    suggested, plain = np.mean(scores, axis=0)
    print(f"{name}: suggested {suggested:.4f}, usual {plain:.4f}")
    assert suggested >= plain - 0.002
