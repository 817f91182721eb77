"""The examples do their jobs on the real tables."""

import os
from pathlib import Path

from example_runs import check_churn, check_prices


def real(name):
    return Path(os.environ["SAMEFIT_DATA"]) / name


def test_churn(tmp_path):
    check_churn(tmp_path, real("telco_churn.csv"))


def test_prices(tmp_path):
    check_prices(tmp_path, real("housing.csv"))
