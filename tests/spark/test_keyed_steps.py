"""Steps that read other rows give on Spark the bits that they give locally."""

import datetime as dt

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from sessions import assert_same, rows, to_spark, written

import samefit as sf

START = dt.datetime(2024, 1, 1)
ORDER = {"by": "user", "order_by": ["ts", "id"]}
FEATURES = {"spent": {"sum": "x", "span": "2d"}, "spread": {"std": "x", "rows": 4}, "before": {"lag": "item"}}


def events(count=400, seed=0, users=("a", "b", "a longer name", "another long name")):
    rng = np.random.default_rng(seed)

    def gappy(values, share):
        return pa.array(values, mask=rng.random(count) < share)

    times = np.datetime64(START, "us") + rng.integers(0, 200, count) * np.timedelta64(1, "h")
    return pa.table(
        {
            "id": np.arange(count),
            "user": gappy(rng.choice(users, count), 0.05),
            "ts": gappy(times, 0.02),
            "x": gappy(rng.lognormal(0, 9, count), 0.2),
            "item": gappy(rng.choice(["tea", "a pound of coffee"], count), 0.2),
        }
    )


EVENTS = events()
SCORES = events(60, 1).group_by(["user", "ts"]).aggregate([("id", "max")]).rename_columns({"id_max": "score"})
USERS = pa.table({"user": ["a", "a longer name"], "age": [30, None]})


def test_joins_windows_and_learning_in_one_recipe(spark):
    recipe = sf.Recipe(
        sf.filter("item is null or item <> 'tea' or id % 2 = 0"),
        sf.join("users", by="user"),
        sf.asof_join("scores", by="user", time="ts"),
        sf.window(**ORDER, features=FEATURES | {"best": {"max": "score"}}),
        sf.fill("x", **ORDER, method="linear"),
        sf.scale("spent"),
    )
    local, expected = recipe.run(EVENTS, tables={"users": USERS, "scores": SCORES})
    tables = {"users": USERS.to_pandas(types_mapper=pd.ArrowDtype), "scores": to_spark(spark, SCORES)}
    fitted, done = recipe.run(to_spark(spark, EVENTS).repartition(3), tables=tables)
    assert fitted.to_json() == local.to_json()
    assert rows(done.output) == rows(expected.output)
    assert done.summary == expected.summary


def test_added_periods_and_an_aggregate(spark):
    steps = [
        sf.complete(by="user", time="ts", every="2h"),
        sf.aggregate(by="user", time=["ts", "id"], features=FEATURES | {"rows": {"count": "ts"}}),
    ]
    fitted, expected = sf.Recipe(*steps).run(EVENTS, as_of="2024-01-07")
    done = fitted.run(to_spark(spark, EVENTS), as_of="2024-01-07")
    assert rows(done.output) == rows(expected.output)
    assert str(done.summary) == str(expected.summary)


def test_history_is_used_and_isnt_forgotten(spark):
    steps = [
        sf.window(**ORDER, features=FEATURES),
        sf.window(by="item", order_by=["ts", "id"], features={"top": {"max": "spent"}}),
    ]
    fitted, whole = sf.Recipe(*steps).fit_transform(EVENTS)
    is_new = pc.field("ts") >= START + dt.timedelta(days=5)
    today, past = to_spark(spark, EVENTS.filter(is_new)), to_spark(spark, EVENTS.filter(~is_new))
    assert rows(fitted.transform(today, history=past)) == rows(whole.filter(is_new))
    with pytest.raises(sf.DataError, match="history="):
        fitted.transform(today)


def test_a_tie_is_an_error_only_if_it_would_change_a_result(spark):
    def window(feature, **options):
        return sf.Recipe(sf.window(by="user", order_by="ts", features={"f": feature}, **options)).fit(EVENTS)

    frame, strict = to_spark(spark, EVENTS), window({"sum": "x", "delay": 0})
    assert rows(strict.transform(frame, history=False)) == rows(strict.transform(EVENTS))
    with pytest.raises(Exception, match="`order_by`, or set `ties: any`"):
        window({"sum": "x"}).transform(frame, history=False).collect()
    assert len(window({"sum": "x"}, ties="any").transform(frame, history=False).collect()) == len(EVENTS)
    table = {"scores": to_spark(spark, EVENTS.select(["user", "ts", "id"]).rename_columns({"id": "score"}))}
    with pytest.raises(Exception, match="no order to tell which is the last"):
        sf.Recipe(sf.asof_join("scores", by="user", time="ts")).fit_transform(frame, tables=table)[1].collect()


def test_files_have_their_order_and_no_entity_is_cut_in_two(spark):
    data = events(200_000, users=[f"user number {n}" for n in range(300)])
    fitted, expected = sf.Recipe(sf.window(by="user", order_by="ts", features=FEATURES)).fit_transform(data)
    assert_same(fitted.transform(sf.spark.files(spark, written(data, row_group_size=30_000))), expected)
