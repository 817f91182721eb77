"""The examples do their jobs on their made-up tables."""

from example_runs import check_churn, check_prices


def test_the_churn_model_beats_tenure_and_drift_finds_the_broken_contract(tmp_path):
    check_churn(tmp_path)


def test_smearing_brings_the_total_closer_than_plain_exp(tmp_path):
    check_prices(tmp_path)
