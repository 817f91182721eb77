"""Steps give what their counterparts in scikit-learn and pandas do, on real tables."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from peers import assert_main_job_agrees, learned
from sklearn import preprocessing
from sklearn.feature_extraction import FeatureHasher
from sklearn.impute import MissingIndicator

import samefit as sf

DATA = Path(__file__).parent.parent / "data"


@pytest.fixture(scope="module")
def flights():
    return pd.read_csv(DATA / "flights.csv.gz")


@pytest.fixture(scope="module")
def weather():
    return pd.read_csv(DATA / "weather.csv").drop(columns=["origin", "time_hour"])


def test_the_main_job_on_flights(flights):
    both = DATA / "flights.csv.gz", flights
    columns = {"logged": ["air_time", "distance"], "plain": ["dep_delay", "arr_delay", "dep_time", "year"]}
    fitted = assert_main_job_agrees(both, both, **columns, few=["origin", "carrier"], many=["tailnum", "dest"])
    fills = {name: values["fill"] for name, values in learned(fitted, "impute").items()}
    assert [fills[name] for name in ("dep_delay", "arr_delay", "air_time", "distance")] == [-2, -5, 129, 872]
    assert len(learned(fitted, "ordinal")["tailnum"]["levels"]) == 4043
    summary = fitted.run(flights).summary
    filled = [summary.count("filled", name) for name in ("dep_time", "dep_delay", "arr_delay", "air_time", "tailnum")]
    assert (summary.rows_in, filled) == (336_776, [8255, 8255, 9430, 9430, 2512])


@pytest.mark.parametrize(
    ("options", "peer"),
    [
        ({}, preprocessing.StandardScaler()),
        ({"center": False}, preprocessing.StandardScaler(with_mean=False)),
        ({"method": "minmax", "range": [-2, 3]}, preprocessing.MinMaxScaler((-2, 3))),
        ({"method": "robust"}, preprocessing.RobustScaler()),
        ({"method": "maxabs"}, preprocessing.MaxAbsScaler()),
    ],
)
def test_scale(weather, options, peer):
    _, (ours, _) = sf.Recipe(sf.scale(**options)).fit_transform(weather, output="numpy")
    np.testing.assert_allclose(ours, peer.fit_transform(weather), rtol=1e-12, atol=1e-12)


def test_the_sample_deviation(weather):
    _, ours = sf.Recipe(sf.scale("temp", ddof=1)).fit_transform(weather)
    np.testing.assert_allclose(ours.temp, (weather.temp - weather.temp.mean()) / weather.temp.std(), atol=1e-12)


@pytest.mark.parametrize("strategy", ["median", "mean"])
@pytest.mark.parametrize("by", [["month"], ["tailnum", "origin"]])
def test_fills_by_group(flights, strategy, by):
    # Sorted values make the first bracket of a median miss.
    frame = flights[[*by, "arr_delay"]].sort_values("arr_delay")
    _, ours = sf.Recipe(sf.impute("arr_delay", strategy=strategy, by=by)).fit_transform(frame)
    of_group = frame.groupby(by, dropna=False).arr_delay.transform(strategy)
    expected = frame.arr_delay.fillna(of_group).fillna(frame.arr_delay.agg(strategy))
    np.testing.assert_allclose(ours.arr_delay, expected, rtol=1e-12)


@pytest.mark.parametrize(
    ("options", "peer"),
    [
        ({"kind": "ln"}, np.log),
        ({"kind": "log2"}, np.log2),
        ({"base": 10}, np.log10),
        ({"base": 7}, lambda x: np.emath.logn(7, x)),
        ({"kind": "signed"}, lambda x: np.sign(x) * np.log1p(abs(x))),
    ],
)
def test_log(weather, options, peer):
    column = "dewp" if options.get("kind") == "signed" else "humid"
    _, ours = sf.Recipe(sf.log(column, **options)).fit_transform(weather)
    np.testing.assert_allclose(ours[column], peer(weather[column].to_numpy()), rtol=1e-15)


@pytest.mark.parametrize(
    ("options", "theirs"),
    [({"drop": "first"}, {"drop": "first"}), ({"min_count": 1000}, {"min_frequency": 1000})],
)
def test_one_hot(flights, options, theirs):
    frame = flights[["carrier", "origin"]].iloc[::3]
    _, (ours, _) = sf.Recipe(sf.one_hot(**options)).fit_transform(frame, output="sparse")
    expected = preprocessing.OneHotEncoder(**theirs).fit_transform(frame)
    assert ours.shape == expected.shape
    assert (ours != expected).nnz == 0


def test_hash_frequency_and_flags(flights, weather):
    frame = flights[["tailnum", "dest"]].dropna().iloc[::50]
    _, ours = sf.Recipe(sf.hash("tailnum", buckets=1000), sf.frequency("dest")).fit_transform(frame)
    hashed = FeatureHasher(1000, input_type="string").transform([level] for level in frame.tailnum)
    assert ours.tailnum.tolist() == hashed.indices.tolist()
    assert ours.dest.tolist() == frame.dest.map(frame.dest.value_counts(normalize=True)).tolist()

    _, flagged = sf.Recipe(sf.flag_missing()).fit_transform(weather)
    assert (flagged.filter(like="_missing") == MissingIndicator(features="all").fit_transform(weather)).all(axis=None)


@pytest.mark.parametrize("buckets", [1, 7, 2**31 - 1])
def test_hashes_of_every_length(buckets):
    texts = [text[:length] for text in ("abcdefghij" * 4, "größe€ß" * 4) for length in range(1, 29)]
    _, ours = sf.Recipe(sf.hash(buckets=buckets)).fit_transform(pd.DataFrame({"x": [*texts, None]}))
    hashed = FeatureHasher(buckets, input_type="string").transform([text] for text in texts)
    assert ours.x.tolist() == [*hashed.indices.tolist(), pd.NA]


def test_dropping_rows_and_columns(weather):
    _, rows = sf.Recipe(sf.drop_missing(["wind_gust", "pressure", "wind_dir"], min_present=2)).fit_transform(weather)
    assert rows.equals(weather.dropna(subset=["wind_gust", "pressure", "wind_dir"], thresh=2))
    _, run = sf.Recipe(sf.drop_columns(missing_above=0.5, constant=True)).run(weather)
    assert run.output.equals(weather.drop(columns=["year", "wind_gust"]))
    assert [note.split("`")[1] for note in run.summary.notes] == ["year", "wind_gust"]


@pytest.mark.parametrize("strategy", ["median", "mean"])
@pytest.mark.parametrize("by", [["user"], ["shop", "open"]])
def test_many_groups_of_every_size_fill_as_pandas_does(strategy, by):
    rng, rows = np.random.default_rng(0), 300_000
    number = pd.Series((rng.random(rows) ** 6 * 90_000).astype(int))
    frame = pd.DataFrame({"user": "customer-of-long-standing-" + number.astype(str), "shop": number})
    frame["open"], frame["x"] = rng.random(rows) < 0.3, pd.Series(rng.normal(size=rows)).mask(rng.random(rows) < 0.2)
    recipe = sf.Recipe(sf.impute("x", strategy=strategy, by=by))
    fitted, out = recipe.fit_transform(frame)
    expected = frame.x.fillna(frame.groupby(by).x.transform(strategy)).fillna(frame.x.agg(strategy))
    np.testing.assert_allclose(out.x, expected, atol=1e-13)
    assert recipe.fit(frame[::-1], threads=1).to_json() == fitted.to_json()
