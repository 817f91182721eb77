"""The sweep of scikit-learn's options, on the tables that the project can't ship."""

import os
from pathlib import Path

import pandas as pd
import pytest
from dice import split
from pipelines import sweep

READ = {
    "adult.data.gz": {"names": [f"c{at}" for at in range(15)], "na_values": "?", "skipinitialspace": True},
    "bank.csv": {"sep": None, "engine": "python"},
    "housing.csv": {},
    "telco_churn.csv": {"na_values": " "},
}


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::RuntimeWarning")
@pytest.mark.parametrize("at, name", list(enumerate(READ)))
def test_imports_agree_with_scikit_learn(at, name):
    tables = split(pd.read_csv(Path(os.environ["SAMEFIT_DATA"], name), **READ[name]))
    for seed in range(10 * at, 10 * at + 10):
        sweep(seed, *tables)
