"""The steps that reshape numbers, and the forest, agree with scikit-learn and SciPy on public tables."""

import os
from pathlib import Path

import pandas as pd
import pytest
from peers import forest_errors
from shapes import AGREEMENTS, assert_each_number_agrees

DATA = Path(os.environ["SAMEFIT_DATA"])
TABLES = {
    "housing.csv": {},
    "bank.csv": {"sep": ";"},
    "telco_churn.csv": {"na_values": " "},
    "adult.data.gz": {"header": None},
    "2010-12-01.csv": {},
}


@pytest.mark.parametrize("agreement", AGREEMENTS)
@pytest.mark.parametrize("file", TABLES)
def test_real_tables_agree(file, agreement):
    assert_each_number_agrees(pd.read_csv(DATA / file, **TABLES[file]), agreement)


def test_the_forest_fills_income_within_a_tenth_of_sklearns_error():
    housing = pd.read_csv(DATA / "housing.csv")
    ours, theirs = forest_errors(housing, "median_income", list(housing.columns.drop("median_income")))
    assert ours < 1.1 * theirs
