import json

import numpy as np
import pandas as pd
import pytest
from inspection import DATA

import samefit as sf


@pytest.fixture(scope="module")
def orders():
    rng, rows = np.random.default_rng(1), 3000
    shop, size = rng.integers(0, 3, rows), rng.uniform(0, 20, rows)
    price = pd.Series((10 + 30 * shop + size + rng.normal(size=rows)).round()).mask(rng.random(rows) < 0.2)
    units = rng.integers(1, 5, rows)
    return pd.DataFrame({"unit price": price, "units": units, "shop": np.array(list("abc"))[shop], "size": size})


def outcomes(report):
    return {outcome["strategy"]: outcome for outcome in report["strategies"]}


def test_each_fill_agrees_with_pandas(orders):
    price = orders["unit price"]
    report = sf.compare(orders, "unit price", metric="sum(`unit price` * units) / COUNT(*)")
    found, usual = outcomes(report), (price * orders.units).sum() / len(orders)
    assert list(found) == ["zero", "mean", "median", "mode", "group", "forest", "drop"] and report["by"] == "shop"
    fills = [0, price.mean(), price.median(), price.mode()[0], price.groupby(orders.shop).transform("median")]
    columns = dict(zip(found, map(price.fillna, fills), strict=False)) | {"drop": price.dropna()}
    for strategy, filled in columns.items():
        metric = (filled * orders.units).sum() / len(filled)
        expected = [len(filled), filled.mean(), filled.std(ddof=0), metric, metric / usual - 1]
        keys = ["rows", "mean", "deviation", "metric", "metric_change"]
        assert [found[strategy][key] for key in keys] == pytest.approx(expected), strategy
        assert found[strategy]["marked"] == (strategy != "zero")


def test_errors_on_held_out_values(orders):
    found, price = outcomes(sf.compare(orders, "unit price")), orders["unit price"]
    errors = {strategy: outcome["error"]["rmse"] for strategy, outcome in found.items() if outcome["error"]}
    within = (price - price.groupby(orders.shop).transform("median")).std()
    expected = {"zero": (price**2).mean() ** 0.5, "mean": price.std(), "group": within}
    assert {strategy: errors[strategy] for strategy in expected} == pytest.approx(expected, rel=0.07)
    # The noise has a deviation of 1, so an error under that would mean that the forest saw the answers.
    assert 1 < errors["forest"] < 2.5


def test_text_has_the_fills_that_suit_it(samefit):
    metric = "case when sex = 'male (sum(' or sex = 'male' then 1 else 0 end"
    report = json.loads(
        samefit("compare", DATA / "penguins.csv", "--column", "sex", "--metric", metric, "--json").stdout
    )
    found = outcomes(report)
    assert list(found) == ["mode", "group", "forest", "drop"]
    assert [found[strategy]["metric"] for strategy in ("mode", "drop")] == pytest.approx([179 / 344, 168 / 333])
    assert found["forest"]["error"]["wrong"] < 0.25 < found["mode"]["error"]["wrong"]


@pytest.mark.parametrize(
    ("column", "metric", "message"),
    [
        ("unit prize", None, "Did you mean `unit price`"),
        ("size", "sum(unit)", "metric .* Did you mean `units`"),
        ("size", "sum(size", "bracket"),
        ("size", "sum(size) / units", "inside one of"),
    ],
)
def test_mistakes(orders, column, metric, message):
    with pytest.raises(sf.Error, match=message):
        sf.compare(orders, column, metric=metric)


def test_a_metric_that_a_zero_fill_breaks_has_no_value(orders):
    found = outcomes(sf.compare(orders, "unit price", metric="avg(units / `unit price`)"))
    assert (found["zero"]["metric"], found["zero"]["marked"]) == (None, True)
    filled = orders["unit price"].fillna(orders["unit price"].median())
    assert found["median"]["metric"] == pytest.approx((orders["units"] / filled).mean())
