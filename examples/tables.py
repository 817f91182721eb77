"""Small made-up tables, with the columns and the kinds of mess of three public ones that can't be shipped.

Each function writes a CSV file into `folder` and returns its path. Every call gives the same rows.
"""

import numpy as np
import pandas as pd


def saved(table, path):
    table.to_csv(path, index=False)
    return path


def churn(folder, rows=2000):
    """Like IBM's Telco churn: yes and no in three spellings, and a space for a total that hasn't been billed."""
    rng = np.random.default_rng(0)

    def pick(*levels):
        return rng.choice(levels, rows)

    tenure = rng.integers(0, 73, rows)
    phone, internet = pick("Yes", "Yes", "Yes", "No"), pick("DSL", "Fiber optic", "No")
    contract = pick("Month-to-month", "Month-to-month", "One year", "Two year")
    monthly = (20 + 30 * (internet != "No") + 30 * (internet == "Fiber optic") + rng.uniform(0, 20, rows)).round(2)
    risk = -1 + 1.6 * (contract == "Month-to-month") + (internet == "Fiber optic") - tenure / 25
    extras = ["OnlineSecurity", "OnlineBackup", "DeviceProtection", "TechSupport", "StreamingTV", "StreamingMovies"]
    table = {
        "customerID": [f"{number:04}-DEMO" for number in range(rows)],
        "gender": pick("Female", "Male"),
        "SeniorCitizen": pick(0, 0, 0, 0, 1),
        "Partner": pick("Yes", "No"),
        "Dependents": pick("Yes", "No"),
        "tenure": tenure,
        "PhoneService": phone,
        "MultipleLines": np.where(phone == "No", "No phone service", pick("Yes", "No")),
        "InternetService": internet,
        **{name: np.where(internet == "No", "No internet service", pick("Yes", "No")) for name in extras},
        "Contract": contract,
        "PaperlessBilling": pick("Yes", "No"),
        "PaymentMethod": pick("Bank transfer (automatic)", "Credit card (automatic)", "Electronic check"),
        "MonthlyCharges": monthly,
        "TotalCharges": np.where(tenure == 0, " ", (monthly * tenure).round(2).astype(str)),
        "Churn": np.where(rng.logistic(size=rows) < risk, "Yes", "No"),
    }
    return saved(pd.DataFrame(table), folder / "churn.csv")


def housing(folder, rows=4000):
    """Like California housing: skewed counts, gaps, capped values, and a level that has five rows."""
    rng = np.random.default_rng(0)
    households = np.ceil(rng.lognormal(6, 0.7, rows))
    income = rng.lognormal(1.25, 0.45, rows).round(4)
    ocean = rng.choice(["<1H OCEAN", "INLAND", "NEAR BAY", "NEAR OCEAN"], rows)
    ocean[:5] = "ISLAND"
    value = np.exp(11.3 + 0.7 * np.log(income) - 0.5 * (ocean == "INLAND") + rng.normal(0, 0.4, rows))
    table = {
        "longitude": rng.uniform(-124, -114, rows).round(2),
        "latitude": rng.uniform(32.5, 42, rows).round(2),
        "housing_median_age": rng.integers(1, 56, rows).clip(max=52).astype(float),
        "total_rooms": np.ceil(households * rng.uniform(3, 8, rows)),
        "total_bedrooms": np.where(rng.random(rows) < 0.01, np.nan, np.ceil(households * rng.uniform(1, 1.2, rows))),
        "population": np.ceil(households * rng.uniform(2, 4, rows)),
        "households": households,
        "median_income": income,
        "median_house_value": value.round(-2).clip(max=500_001),
        "ocean_proximity": ocean,
    }
    return saved(pd.DataFrame(table), folder / "housing.csv")


def retail(folder, invoices=600):
    """Like UCI Online Retail: a line for each item, with returns, repeats, tied times and ids written as floats."""
    rng = np.random.default_rng(0)
    minutes = np.sort(rng.integers(0, 90 * 24 * 60, invoices))
    customer = np.where(rng.random(invoices) < 0.1, np.nan, rng.integers(12_000, 12_080, invoices))
    minutes[1::20], customer[1::20] = minutes[::20], customer[::20]
    returned = rng.random(invoices) < 0.1
    invoice = np.repeat(np.arange(invoices), rng.integers(1, 8, invoices))
    item = rng.integers(0, 50, len(invoice))
    table = {
        "InvoiceNo": [f"{'C' if returned[number] else ''}{536_365 + number}" for number in invoice],
        "StockCode": [f"{85_000 + number}{'A' if number % 7 == 0 else ''}" for number in item],
        "Description": [f'FRAME, {number}" WIDE' if number else None for number in item],
        "Quantity": rng.integers(1, 25, len(invoice)) * np.where(returned[invoice], -1, 1),
        "InvoiceDate": pd.Timestamp("2010-12-01") + pd.to_timedelta(minutes[invoice], "min"),
        "UnitPrice": (item * 0.17).round(2),
        "CustomerID": customer[invoice],
        "Country": np.where(customer[invoice] % 10 == 0, "France", "United Kingdom"),
    }
    lines = pd.DataFrame(table)
    return saved(pd.concat([lines, lines[::100]]).sort_index(), folder / "retail.csv")
