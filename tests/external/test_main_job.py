"""Fill, log, scale and encode agree with scikit-learn on public tables."""

import os
from pathlib import Path

import pandas as pd
import pytest
from peers import assert_main_job_agrees, learned

DATA = Path(os.environ["SAMEFIT_DATA"])
ADULT = [
    *("age", "workclass", "fnlwgt", "education", "education-num", "marital-status", "occupation", "relationship"),
    *("race", "sex", "capital-gain", "capital-loss", "hours-per-week", "native-country", "income"),
]


def test_housing():
    both = DATA / "housing.csv", pd.read_csv(DATA / "housing.csv")
    logged = ["total_bedrooms", "median_income", "median_house_value"]
    fitted = assert_main_job_agrees(both, both, logged=logged, plain=["longitude"], few=["ocean_proximity"], many=[])
    assert [learned(fitted, "impute")[name]["fill"] for name in logged] == pytest.approx(
        [435, 3.5348, 179_700], abs=1e-9
    )
    assert fitted.run(both[0]).summary.count("filled") == 207


def test_adult():
    train, test = (
        (DATA / name, pd.read_csv(DATA / name, names=ADULT, skipinitialspace=True, na_values="?", comment="|"))
        for name in ("adult.data.gz", "adult.test")
    )
    fitted = assert_main_job_agrees(
        train,
        test,
        logged=["capital-gain", "fnlwgt"],
        plain=["age", "hours-per-week"],
        few=["workclass", "occupation", "sex"],
        many=["native-country", "education"],
        read={"names": ADULT, "missing": ["?"]},
    )
    assert [learned(fitted, "impute")[name]["fill"] for name in ("age", "fnlwgt", "hours-per-week")] == [
        37,
        178_356,
        40,
    ]
    for (file, _), rows, gaps in [(train, 32_561, [1836, 1843, 583]), (test, 16_281, [963, 966, 274])]:
        summary = fitted.run(file).summary
        assert summary.rows_in == rows
        assert [summary.count("filled", name) for name in ("workclass", "occupation", "native-country")] == gaps
