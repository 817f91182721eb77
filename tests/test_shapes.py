"""clip, bin, cyclic, power and quantile."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from peers import learned
from scipy import special, stats
from shapes import AGREEMENTS, assert_each_number_agrees, run
from sklearn.preprocessing import QuantileTransformer

import samefit as sf

DATA = Path(__file__).parents[1] / "data"
YEARS = np.array([2011.0, 2012, 2012, 2012, 2010, 2012, 1961, 2011])
QUANTILE_WARNS = pytest.mark.filterwarnings("ignore:.*values beyond the fit's range")


@pytest.mark.parametrize("agreement", AGREEMENTS)
@pytest.mark.parametrize("file", ["penguins.csv", "planes.csv", "weather.csv"])
def test_real_tables_agree(file, agreement):
    assert_each_number_agrees(pd.read_csv(DATA / file), agreement)


@pytest.mark.parametrize("agreement", AGREEMENTS)
def test_either_side_of_zero_agrees(agreement):
    skewed = np.random.default_rng(0).lognormal(size=2000)
    columns = {"above": skewed, "below": -skewed, "both": skewed - 2, "mirrored": 2 - skewed, "zeros": skewed // 3}
    assert_each_number_agrees(pd.DataFrame(columns), agreement)


@pytest.mark.parametrize("output", ["uniform", "normal"])
def test_new_values_rank_as_in_sklearn(output):
    rng = np.random.default_rng(0)
    x, new = rng.lognormal(size=5000), rng.normal(2, 20, 5000)
    peer = QuantileTransformer(output_distribution=output).fit(x[:, None])
    np.testing.assert_allclose(
        run(sf.quantile(output=output), x, new)[1], peer.transform(new[:, None])[:, 0], atol=1e-9
    )


def test_a_sample_represents_a_heavily_tied_column_in_any_order():
    rng = np.random.default_rng(0)
    x = np.concatenate([np.zeros(60_000), rng.integers(1, 200, 40_000), rng.lognormal(5, 1, 100_000)])
    recipe = sf.Recipe(sf.quantile("x", suffix="_rank"), sf.power("x"))
    fitted = recipe.fit(pa.table({"x": x}), threads=1)
    shuffled = pa.Table.from_batches(pa.table({"x": rng.permutation(x)}).to_batches(7000))
    assert recipe.fit(shuffled, threads=3).to_json() == fitted.to_json()

    quantiles, shares = learned(fitted, "quantile")["x"]["quantiles"], np.linspace(0, 1, 1000)
    below, up_to = (np.searchsorted(np.sort(x), quantiles, side) / len(x) for side in ("left", "right"))
    assert max((below - shares).max(), (shares - up_to).max()) < 0.005
    assert (quantiles[0], quantiles[-1]) == (x.min(), x.max())
    assert learned(fitted, "power")["x"]["exponent"] == pytest.approx(stats.yeojohnson_normmax(x), abs=0.005)


AWKWARD = {
    "years": YEARS,
    "years skewed up": 4000 - YEARS,
    "years below zero": -YEARS,
    "epoch milliseconds": 1.7e12 + np.array([0.0, 1, 2, 3, 5, 900]),
    "huge": np.array([1e300, 1.7e308, 1e305, 1e290]),
    "huge on both sides": np.array([-1.7e308, 1.7e308, 0, 5]),
    "tiny": np.array([1e-300, 2e-300, 3e-300, 9e-299]),
    "two values": np.array([1.0, 1, 1, 2]),
}


@QUANTILE_WARNS
@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_values_stay_finite_and_in_order_and_come_back(name):
    x = AWKWARD[name]
    for step in [
        sf.power(),
        sf.quantile(),
        sf.quantile(output="normal"),
        *[sf.power(method="box_cox")] * (min(x) > 0).item(),
    ]:
        fitted, out = run(step, x)
        assert np.isfinite(out).all()
        np.testing.assert_array_equal(stats.rankdata(out), stats.rankdata(x))
        back = fitted.inverse_transform(pa.table({"x": out}))["x"]
        np.testing.assert_allclose(back, x, rtol=1e-5, atol=1e-14 * np.abs(x).max())
    for method in ["quantile", "uniform"]:
        bins = run(sf.bin(count=2, method=method), x)[1]
        assert (bins[x.argmin()], bins[x.argmax()]) == (0, 1)


def test_values_that_differ_by_rounding_do_not_hold_a_power_back():
    x = np.append(np.random.default_rng(0).lognormal(3, 1, 500), [30, np.nextafter(30, 31)])
    exponent = learned(run(sf.power(), x)[0], "power")["x"]["exponent"]
    assert exponent == pytest.approx(stats.yeojohnson_normmax(x), abs=1e-5)


def test_a_later_value_that_overflows_is_invalid():
    with pytest.raises(sf.InvalidValueError, match="too large"):
        run(sf.power(), YEARS, [1e30])


def test_box_cox_learns_only_from_valid_values():
    x = np.random.default_rng(0).normal(2, 2, 500)
    fitted, out = run(sf.power(method="box_cox", invalid="missing"), x)
    np.testing.assert_array_equal(np.isnan(out), x <= 0)
    assert learned(fitted, "power")["x"]["exponent"] == pytest.approx(stats.boxcox(x[x > 0])[1], abs=1e-6)


@QUANTILE_WARNS
def test_steps_with_an_inverse_are_undone():
    x = np.append(np.random.default_rng(0).lognormal(size=3000) - 1, np.nan)
    for step in [sf.power(), sf.quantile(), sf.quantile(output="normal")]:
        fitted, out = sf.Recipe(step, sf.scale()).fit_transform(pa.table({"x": x}))
        np.testing.assert_allclose(fitted.inverse_transform(out)["x"].to_numpy(), x, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("step", [sf.bin(count=2), sf.cyclic(period=7)])
def test_steps_that_lose_values_say_so(step):
    fitted, out = sf.Recipe(step).fit_transform(pa.table({"x": [1.0, 2.0]}))
    with pytest.warns(sf.LossWarning, match=f"{next(iter(step))}.*can't be undone"):
        fitted.inverse_transform(out)


def test_cycles_agree_with_scipy():
    degrees = np.random.default_rng(0).uniform(-1e6, 1e6, 20_000)
    expected = np.column_stack([special.sindg(degrees), special.cosdg(degrees)])
    np.testing.assert_allclose(run(sf.cyclic(period=360), degrees)[1], expected, rtol=0, atol=5e-16)


@pytest.mark.parametrize("period", [7, 24, 365.25, 86_400])
def test_cycles_are_exact_at_quarter_turns(period):
    quarters = np.arange(-400, 400)
    expected = np.array([[0.0, 1.0], [1.0, 0.0], [0.0, -1.0], [-1.0, 0.0]])[quarters % 4]
    assert run(sf.cyclic(period=period), quarters * period / 4)[1].tobytes() == expected.tobytes()


def test_whole_numbers_a_period_apart_are_alike():
    out = run(sf.cyclic(period=24), np.arange(24 * 1000))[1]
    np.testing.assert_array_equal(out, np.tile(out[:24], (1000, 1)))
