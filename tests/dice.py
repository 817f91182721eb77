"""Seeded choices for sweeps, and the tables that they run on."""

import random
from pathlib import Path

import numpy as np
import pandas as pd

DATA = Path(__file__).parent.parent / "data"
TOLERANCE = 1e-12


class Dice(random.Random):
    def of(self, *choices):
        return self.choice(choices)

    def flip(self):
        return self.of(True, False)

    def some(self, names, most=3):
        return self.sample(names, self.randint(1, min(most, len(names))))


def texts(table):
    return list(table.select_dtypes(exclude="number"))


def numbers(table):
    return list(table.select_dtypes("number"))


def split(table, rows=1500):
    """A training table and a later one, which has levels and gaps that the first lacks. Two columns are constant."""
    table = table.sample(min(len(table), 2 * rows), random_state=0).assign(same=0.5, unit="kg")
    train, new = table.iloc[::2].reset_index(drop=True), table.iloc[1::2].reset_index(drop=True)
    for at, name in enumerate(new):
        odd = "never seen" if name in texts(table) else new[name].max() * 2 + 1
        new[name] = new[name].mask(new.index % 50 == at, odd).mask(new.index % 50 == at + 25)
    return train, new


def real_tables():
    names = ["penguins.csv", "planes.csv", "weather.csv", "flights.csv.gz"]
    return [split(pd.read_csv(DATA / name, nrows=30000).drop(columns="time_hour", errors="ignore")) for name in names]


def assert_close(found, expected, tolerance=TOLERANCE):
    """Relative to a value's size, or to 1 if that is less. Columns of codes and flags must be equal."""
    np.testing.assert_allclose(found, expected, rtol=tolerance, atol=tolerance)
    is_whole = (np.isnan(expected) | (expected == np.round(expected))).all(axis=0) & (tolerance == TOLERANCE)
    np.testing.assert_array_equal(found[:, is_whole], expected[:, is_whole])
