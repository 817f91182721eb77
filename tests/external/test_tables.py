"""Real text tables give their known row counts, missing values and medians."""

import os
from pathlib import Path

import numpy as np
import pyarrow.compute as pc
import pytest

import samefit as sf

ADULT = [
    *["age", "workclass", "fnlwgt", "education", "education-num", "marital-status", "occupation", "relationship"],
    *["race", "sex", "capital-gain", "capital-loss", "hours-per-week", "native-country", "income"],
]
READ = {
    "adult.data.gz": {"names": ADULT, "missing": ["?"]},
    "adult.test": {"names": ADULT, "missing": ["?"]},
    "bank.csv": {"missing": ["unknown"]},
}
MEASURES = ["Culmen Length (mm)", "Culmen Depth (mm)", "Flipper Length (mm)", "Body Mass (g)"]

# The shape, the number of missing values in each column that has any, and some medians.
TABLES = {
    "penguins.csv": (
        (344, 8),
        {"bill_length_mm": 2, "bill_depth_mm": 2, "flipper_length_mm": 2, "body_mass_g": 2, "sex": 11},
        {"bill_length_mm": 44.45, "bill_depth_mm": 17.3, "flipper_length_mm": 197, "body_mass_g": 4050},
    ),
    "penguins_raw.csv": (
        (344, 17),
        dict.fromkeys(MEASURES, 2) | {"Sex": 11, "Delta 15 N (o/oo)": 14, "Delta 13 C (o/oo)": 13, "Comments": 290},
        {"Delta 15 N (o/oo)": 8.652405, "Delta 13 C (o/oo)": -25.83352},
    ),
    "flights.csv.gz": (
        (336_776, 19),
        {"dep_time": 8255, "dep_delay": 8255, "arr_time": 8713, "arr_delay": 9430, "air_time": 9430, "tailnum": 2512},
        {"dep_delay": -2, "arr_delay": -5, "air_time": 129, "distance": 872},
    ),
    "weather.csv": (
        (26_115, 15),
        {"temp": 1, "dewp": 1, "humid": 1, "wind_dir": 460, "wind_speed": 4, "wind_gust": 20_778, "pressure": 2729},
        {"temp": 55.4, "humid": 61.79, "pressure": 1017.6},
    ),
    "planes.csv": ((3322, 9), {"year": 70, "speed": 3299}, {"year": 2001, "seats": 149, "speed": 162}),
    "adult.data.gz": (
        (32_561, 15),
        {"workclass": 1836, "occupation": 1843, "native-country": 583},
        {"age": 37, "fnlwgt": 178_356, "hours-per-week": 40},
    ),
    "adult.test": (
        (16_281, 15),
        {"workclass": 963, "occupation": 966, "native-country": 274},
        {"age": 37, "fnlwgt": 177_831},
    ),
    "bank.csv": (
        (4521, 17),
        {"job": 38, "education": 187, "contact": 1324, "poutcome": 3705},
        {"age": 39, "balance": 444, "duration": 185},
    ),
    "online_retail.csv.gz": (
        (541_909, 8),
        {"Description": 1454, "CustomerID": 135_080},
        {"Quantity": 3, "UnitPrice": 2.08},
    ),
    "2010-12-01.csv": ((3108, 8), {"Description": 10, "CustomerID": 1140}, {"Quantity": 2, "UnitPrice": 2.51}),
    "telco_churn.csv": (
        (7043, 21),
        {"TotalCharges": 11},
        {"tenure": 29, "MonthlyCharges": 70.35, "TotalCharges": 1397.475},
    ),
    "housing.csv": (
        (20_640, 10),
        {"total_bedrooms": 207},
        {"total_bedrooms": 435, "median_income": 3.5348, "median_house_value": 179_700},
    ),
}

# Rows that hold a value, and different values other than missing.
MATCHES = {
    "adult.data.gz": [("income", ">50K", 7841), ("capital-gain", 0, 29_849), ("capital-gain", 99_999, 159)],
    "adult.test": [("income", ">50K.", 3846)],
    "bank.csv": [("y", "yes", 521), ("pdays", -1, 3705)],
    "weather.csv": [("precip", 0, 24_366)],
    "online_retail.csv.gz": [("UnitPrice", 0, 2515)],
    "housing.csv": [("median_house_value", 500_001, 965)],
}
DISTINCT = {
    "flights.csv.gz": {"tailnum": 4043},
    "planes.csv": {"tailnum": 3322},
    "online_retail.csv.gz": {"CustomerID": 4372, "StockCode": 4070},
    "2010-12-01.csv": {"CustomerID": 98},
}


def read(name, steps=(), **options):
    recipe = sf.Recipe.from_dict({"read": options, "steps": list(steps)})
    return recipe.fit_transform(Path(os.environ["SAMEFIT_DATA"], name))[1]


@pytest.mark.parametrize("name", TABLES)
def test_known_values(name):
    (shape, missing, medians), table = TABLES[name], read(name, **READ.get(name, {}))
    assert table.shape == shape
    assert {column: table[column].null_count for column in table.column_names if table[column].null_count} == missing
    found = {column: np.median(table[column].drop_null().to_numpy()) for column in medians}
    assert found == pytest.approx(medians, abs=1e-9)
    for column, value, rows in MATCHES.get(name, []):
        assert table[column].to_pylist().count(value) == rows
    for column, levels in DISTINCT.get(name, {}).items():
        assert pc.count_distinct(table[column].to_pylist()).as_py() == levels


@pytest.mark.parametrize("name", ["adult.data.gz", "adult.test"])
def test_a_first_row_of_data_is_not_taken_for_a_header(name):
    assert read(name).shape == TABLES[name][0]


def test_invoice_numbers_with_letters_are_shown():
    with pytest.raises(sf.Error, match=r"`InvoiceNo`.*'C536379' \(line 143\)"):
        read("2010-12-01.csv", [{"scale": {}}])
