"""Regresses the log of a price, and turns the predictions back into money with smearing.

python examples/prices.py [housing.csv]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import tables
from sklearn.linear_model import Ridge
from sklearn.metrics import r2_score
from sklearn.model_selection import train_test_split

import samefit as sf

RECIPE = sf.Recipe(
    sf.impute("total_bedrooms", strategy="expression", expr="households"),  # about one bedroom each
    sf.log(["total_rooms", "total_bedrooms", "population", "households", "median_income"]),
    sf.one_hot("ocean_proximity"),
    sf.scale(),
    sf.log("median_house_value"),
    target="median_house_value",
)


def main(folder, path=None):
    train, test = train_test_split(pd.read_csv(path or tables.housing(folder)), random_state=0)

    fitted, (X, y) = RECIPE.fit_transform(train, output="numpy")
    model = Ridge().fit(X, y)
    fitted.calibrate(actual=y, predicted=model.predict(X)).save(folder / "prices.json")

    # The smearing factor is in the file, and new rows need no price.
    fitted = sf.load(folder / "prices.json")
    logs = model.predict(fitted.to_numpy(test.drop(columns="median_house_value")))
    actual, plain, smeared = test.median_house_value, np.exp(logs), fitted.inverse_target(logs)

    r2 = r2_score(actual, smeared)
    plain_error, smeared_error = plain.sum() / actual.sum() - 1, smeared.sum() / actual.sum() - 1
    print(f"R² on held-out prices: {r2:.3f}")
    print(f"Their total is off by {plain_error:+.1%} with plain exp, and by {smeared_error:+.1%} with smearing")
    return dict(r2=r2, plain_error=plain_error, smeared_error=smeared_error)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder), *sys.argv[1:])
