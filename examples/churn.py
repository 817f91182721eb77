"""Predicts churn from a messy CSV file: profile, suggest, fit, validate, and watch for drift.

python examples/churn.py [Telco-Customer-Churn.csv]
"""

import sys
import tempfile
from pathlib import Path

import pandas as pd
import tables
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split

import samefit as sf

# `suggest` would quarantine the rows with no total. The profile ties those gaps to a short tenure: they are new
# customers who haven't been billed. So this is its recipe with a total of 0 for them, and with a code for the label.
RECIPE = sf.Recipe(
    sf.impute("TotalCharges", strategy="constant", value=0),
    sf.impute(),
    sf.one_hot(),
    sf.scale(),
    sf.ordinal("Churn", order=["No", "Yes"]),
    target="Churn",
    keep=["customerID"],
)


def main(folder, path=None):
    path = path or tables.churn(folder)
    profile = sf.profile(path)
    print(profile, sf.suggest(path, target="Churn"), sep="\n")

    # pandas would take a column of numbers and spaces for text.
    customers = pd.read_csv(path, na_values=" ")
    train, test = train_test_split(customers, random_state=0, stratify=customers.Churn)

    fitted, (X, y) = RECIPE.fit_transform(train, output="numpy")
    model = LogisticRegression(max_iter=1000).fit(X, y)
    fitted.save(folder / "churn.json")

    X, y = sf.load(folder / "churn.json").to_numpy(test, target=True)
    auc = roc_auc_score(y, model.predict_proba(X)[:, 1])
    baseline = roc_auc_score(y, -test.tenure)
    print(f"AUC on held-out customers: {auc:.3f}, against {baseline:.3f} for tenure alone")

    validation = sf.validate(fitted, test)
    print(validation)

    # Suppose that billing stops sending the charges of one kind of contract.
    broken = test.assign(MonthlyCharges=test.MonthlyCharges.mask(test.Contract == "Two year"))
    usual = sf.profile(train)
    quiet, alarm = sf.drift(usual, test), sf.drift(usual, broken)
    print(alarm)
    return dict(profile=profile, auc=auc, baseline=baseline, validation=validation, quiet=quiet, alarm=alarm)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder), *sys.argv[1:])
