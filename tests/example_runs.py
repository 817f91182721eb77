"""Imports the examples, and says what the ones that have a real table must achieve on either kind."""

import importlib
import sys
from pathlib import Path
from unittest.mock import patch

EXAMPLES = Path(__file__).parent.parent / "examples"


def example(name):
    with patch.object(sys, "path", [str(EXAMPLES), *sys.path]):
        return importlib.import_module(name)


def check_churn(folder, path=None):
    result = example("churn").main(folder, path)
    assert result["profile"].columns["TotalCharges"]["gap"]["verdict"] == "depends"
    assert result["auc"] > max(0.8, result["baseline"] + 0.05)
    assert result["validation"].findings == []
    assert result["quiet"].findings == []
    (finding,) = result["alarm"].findings
    assert finding["column"] == "MonthlyCharges"
    assert finding["segment"] == {"column": "Contract", "levels": ["Two year"]}


def check_prices(folder, path=None):
    result = example("prices").main(folder, path)
    assert result["r2"] > 0.35  # the mean price scores 0
    assert result["plain_error"] < -0.03
    assert abs(result["smeared_error"]) < 0.02
