"""Windows, fills, aggregates and joins agree with slow, obvious versions, and never see the future."""

import datetime as dt
import json
import statistics
import subprocess
import sys
from collections import defaultdict
from fractions import Fraction
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from contract import bits

import samefit as sf

DATA = Path(__file__).parents[1] / "data"
COMMAND = Path(sys.executable).with_name("samefit")
HOUR = dt.timedelta(hours=1)
# The clocks of London go forward on the 31st.
START = dt.datetime(2024, 3, 25, tzinfo=dt.timezone.utc)


def events(rows=600, seed=0, users=("a", "b", "c", "a longer name", "東京"), hours=300):
    """Ties, gaps, missing keys and times, and values of very different sizes."""
    rng = np.random.default_rng(seed)

    def gappy(values, share, type=None):
        return pa.array(values, type, mask=rng.random(rows) < share)

    sizes = rng.choice([1, 1e17, 1e-30], rows, p=[0.96, 0.02, 0.02])
    micros = int(START.timestamp() * 1e6) + rng.integers(0, hours, rows) * 3_600_000_000
    return pa.table(
        {
            "id": np.arange(rows),
            "user": gappy(rng.choice(users, rows), 0.03),
            "shop": rng.integers(0, 2, rows),
            "ts": gappy(micros, 0.02, pa.timestamp("us", "Europe/London")),
            "x": gappy(rng.normal(0, 5, rows).round(1) * sizes, 0.25),
            "item": gappy(rng.choice(["tea", "a pound of coffee", "milk"], rows), 0.3),
        }
    )


def run(steps, data, **given):
    return sf.Recipe(*steps).fit_transform(data, **given)[1]


def records(table):
    """Times are in UTC, where Python's arithmetic is that of instants."""
    at = table.column_names.index("ts")
    return table.set_column(at, "ts", table["ts"].cast(pa.timestamp("us", "UTC"))).to_pylist()


def series(table, by=("user", "shop")):
    """Each entity's rows in order. A row with no key or time is alone."""
    entities = defaultdict(list)
    for row in records(table):
        key = tuple(row[name] for name in by)
        entities[row["id"] if None in key or row["ts"] is None else key].append(row)
    return [sorted(rows, key=lambda row: row["ts"] or START) for rows in entities.values()]


def age(row, now):
    return now - row["ts"] if now else dt.timedelta()


FUNCTIONS = {
    "mean": lambda values: float(sum(map(Fraction, values)) / len(values)),
    "sum": lambda values: float(sum(map(Fraction, values))),
    "count": len,
    "min": min,
    "max": max,
    "std": lambda values: pytest.approx(statistics.stdev(values), rel=1e-15, abs=0) if len(values) > 1 else None,
    "median": statistics.median,
    "distinct": lambda values: len(set(values)),
    "first": lambda values: values[0],
    "last": lambda values: values[-1],
}
OVER = [(name, "x") for name in FUNCTIONS] + [(name, "item") for name in ("count", "distinct", "first", "last")]


def of(function, column, rows):
    values = [row[column] for row in rows if row[column] is not None]
    return FUNCTIONS[function](values) if values or function in ("count", "distinct") else None


def older(rows, at, hours):
    return [row for row in rows if age(row, rows[at]["ts"]) > hours * HOUR]


def recent(rows, now, hours):
    return [row for row in rows if age(row, now) < hours * HOUR]


FRAMES = [
    ({}, lambda rows, at: rows[: at + 1]),
    ({"current": False}, lambda rows, at: rows[:at]),
    ({"rows": 4}, lambda rows, at: rows[: at + 1][-4:]),
    ({"rows": 4, "current": False}, lambda rows, at: rows[: at + 1][-4:-1]),
    ({"span": "1d"}, lambda rows, at: recent(rows[: at + 1], rows[at]["ts"], 24)),
    ({"span": "1d6h", "current": False}, lambda rows, at: recent(rows[:at], rows[at]["ts"], 30)),
    ({"delay": 0}, lambda rows, at: older(rows, at, 0)),
    ({"delay": "5h", "rows": 3}, lambda rows, at: older(rows, at, 5)[-3:]),
    ({"delay": "5h", "span": "2d"}, lambda rows, at: recent(older(rows, at, 5), rows[at]["ts"], 48)),
    ({"whole": True}, lambda rows, at: rows),
]
ROWS_BACK = {
    "lag": {"lag": "item"},
    "lag3": {"lag": "x", "n": 3},
    "late": {"lag": "x", "delay": "5h"},
    "diff": {"diff": "x", "n": 2},
    "gap": {"diff": "ts"},
    "since": {"since": "x"},
}


def features(frames, over=OVER):
    return {f"{f}_{column}_{at}": {f: column, **frame} for f, column in over for at, frame in enumerate(frames)}


def window(features, by=("user", "shop")):
    return sf.window(by=by, order_by="ts", features=features)


def by_row(table, value, by=("user", "shop")):
    found = {row["id"]: value(rows, at) for rows in series(table, by) for at, row in enumerate(rows)}
    return [found[id] for id in table["id"].to_pylist()]


@pytest.mark.parametrize(("frame", "rows_of"), FRAMES, ids=lambda frame: str(frame) if isinstance(frame, dict) else "")
def test_each_function_of_each_frame(frame, rows_of):
    data = events()
    out = run([window(features([frame]))], data)
    assert out.select(data.column_names).to_pylist() == data.to_pylist()
    for function, column in OVER:
        expected = by_row(data, lambda rows, at, f=function, c=column: of(f, c, rows_of(rows, at)))
        assert out[f"{function}_{column}_0"].to_pylist() == expected, (function, column)


def test_lag_diff_and_since():
    def back(rows, at, n, column):
        return rows[at - n][column] if at >= n else None

    def less(a, b):
        return None if a is None or b is None else a - b

    def seconds(delta):
        return None if delta is None else delta.total_seconds()

    def since(rows, at):
        times = [row["ts"] for row in rows[:at] if row["x"] is not None]
        return seconds(rows[at]["ts"] - times[-1]) if times else None

    expected = {
        "lag": lambda rows, at: back(rows, at, 1, "item"),
        "lag3": lambda rows, at: back(rows, at, 3, "x"),
        "late": lambda rows, at: ([None] + [row["x"] for row in older(rows, at, 5)])[-1],
        "diff": lambda rows, at: less(rows[at]["x"], back(rows, at, 2, "x")),
        "gap": lambda rows, at: seconds(less(rows[at]["ts"], back(rows, at, 1, "ts"))),
        "since": since,
    }
    data = events()
    out = run([window(ROWS_BACK)], data)
    for name, value in expected.items():
        assert out[name].to_pylist() == by_row(data, value), name


@pytest.mark.parametrize(
    ("order", "span"),
    [
        ([-3, 0, 1, 4], 4),
        ([-3, 0, 1, 4], 3.5),
        ([-1.5, -0.0, 0.5, 2.0], 2),
        ([dt.date(1969, 12, 29), dt.date(1970, 1, 1), dt.date(1970, 1, 2), dt.date(1970, 1, 5)], "4d"),
    ],
)
def test_the_order_may_be_a_number_or_a_date(order, span):
    data = pa.table({"t": order[::-1], "x": [8, 4, 2, 1]})
    out = run([sf.window(by=[], order_by="t", features={"total": {"sum": "x", "span": span}})], data)
    assert out["total"].to_pylist() == [12, 6, 3, 1]


def test_keys_and_values_of_64_bits_stay_exact_and_later_columns_break_ties():
    big = 2**62
    data = pa.table({"k": [big, big + 1, big, big], "t": [1, 1, 1, 1], "ref": ["order 10", "a", "order 09", "b"]})
    step = sf.window(by="k", order_by=["t", "ref"], features={"before": {"lag": "ref"}, "top": {"max": "k"}})
    out = run([step], data)
    assert out["before"].to_pylist() == ["order 09", None, "b", None]
    assert out["top"] == data["k"]


@pytest.mark.parametrize("limit", [None, 1])
@pytest.mark.parametrize("method", ["forward", "backward", "linear"])
def test_fill_agrees_with_pandas(method, limit):
    frame = events(hours=100_000).to_pandas().dropna(subset=["user", "ts"]).drop_duplicates(["user", "ts"])
    frame["x"] = frame["x"].clip(-20, 20)
    fills = {
        "forward": lambda x: x.ffill(limit=limit),
        "backward": lambda x: x.bfill(limit=limit),
        "linear": lambda x: x.interpolate("time", limit=limit, limit_area="inside"),
    }
    expected = frame.sort_values("ts").set_index("ts").groupby("user")["x"].transform(fills[method])
    _, done = sf.Recipe(sf.fill("x", by="user", order_by="ts", method=method, limit=limit)).run(frame)
    np.testing.assert_allclose(done.output.loc[frame.sort_values("ts").index, "x"], expected, atol=1e-6)
    assert f"filled {frame['x'].isna().sum() - expected.isna().sum()} values" in str(done.summary)
    assert ("reads the future" in str(done.summary)) == (method != "forward")


def test_aggregates_are_as_of_the_time_of_the_call():
    frames = [({}, lambda rows, now: rows), ({"rows": 3}, lambda rows, now: rows[-3:])]
    frames.append(({"span": "2d"}, lambda rows, now: recent(rows, now, 48)))
    frames.append(({"delay": "9h"}, lambda rows, now: [row for row in rows if age(row, now) > 9 * HOUR]))
    data, asked = events(), features([frame for frame, _ in frames]) | {"wait": {"since": "ts"}, "lag": {"lag": "id"}}
    fitted = sf.Recipe(sf.aggregate(by=["user", "shop"], time="ts", features=asked)).fit(data, as_of=START + HOUR)
    assert fitted.feature_names == list(asked)
    for now in (START + 5 * HOUR, START + 200 * HOUR):
        done = fitted.run(data, as_of=now)
        known = [rows for rows in series(data) if rows[0]["user"] and rows[0]["ts"] and rows[0]["ts"] <= now]
        known = [[row for row in rows if row["ts"] <= now] for rows in known]
        expected = [
            {"user": rows[0]["user"], "shop": rows[0]["shop"]}
            | {f"{f}_{c}_{at}": of(f, c, frame(rows, now)) for f, c in OVER for at, (_, frame) in enumerate(frames)}
            | {"wait": age(rows[-1], now).total_seconds(), "lag": rows[-2]["id"] if rows[1:] else None}
            for rows in sorted(known, key=lambda rows: (rows[0]["user"], rows[0]["shop"]))
        ]
        assert done.output.to_pylist() == expected
        summary = done.summary
        assert (summary.rows_in, summary.rows_out) == (len(data), len(known))
        assert summary.rows_dropped == len(data) - sum(map(len, known))


@pytest.mark.parametrize(("entities", "memory"), [(3, "1MB"), (20_000, None)])
def test_an_aggregate_that_needs_no_order_gives_what_a_sorted_one_does(entities, memory):
    data = events(140_000, users=np.arange(entities))
    over = [(name, "x") for name in ("sum", "mean", "count", "min", "max", "first", "last")] + [("last", "item")]
    asked = features([{}, {"span": "3d"}, {"span": "5d", "delay": "7h"}], over) | {"wait": {"since": "x"}}

    def aggregate(features):
        step = sf.aggregate(by="user", time="ts", features=features)
        return run([step], data, as_of=START + 250 * HOUR, memory=memory).select(["user", *asked])

    assert aggregate(asked).equals(aggregate(asked | {"needs order": {"lag": "x"}}))


def test_steps_before_and_after_an_aggregate_learn_from_their_own_rows():
    frame = pd.DataFrame({"user": list("aabbbc"), "x": [1, None, 3, 5, 100, 7], "churned": [0, 1, 0, 0, 0, 1]})
    totals = {"spent": {"sum": "x"}, "y": {"max": "churned"}}
    steps = [sf.filter("x is null or x < 50"), sf.impute("x"), sf.aggregate(by="user", features=totals)]
    fitted, done = sf.Recipe(*steps, sf.scale(method="minmax"), target="y").run(frame)
    assert done.output.to_dict("list") == {"user": list("abc"), "spent": [0, 1, 2 / 3], "y": [1, 0, 1]}
    assert "filled 1 value" in str(done.summary)
    assert fitted.to_numpy(frame.drop(columns="churned")).tolist() == [[0], [1], [2 / 3]]


def test_complete_adds_periods_beside_their_rows():
    days = [dt.date(2024, 2, day) for day in (26, 28, 29)]
    data = pa.table({"user": ["a", "b", "a", None], "day": [days[0], days[1], days[2], days[0]], "x": [1, 2, 3, 4]})
    step = sf.complete(by="user", time="day", every="1d", until="as_of")
    _, done = sf.Recipe(step).run(data, as_of="2024-03-01")
    rows = [(row["user"], row["day"].day, row["x"]) for row in done.output.to_pylist()]
    assert rows == [
        *[("a", 26, 1), ("b", 28, 2), ("b", 29, None), ("b", 1, None)],
        *[("a", 27, None), ("a", 28, None), ("a", 29, 3), ("a", 1, None), (None, 26, 4)],
    ]
    assert "added 5 rows" in str(done.summary)


def test_complete_follows_the_days_of_the_recipes_zone():
    midnights = [dt.datetime(2024, 3, 29, tzinfo=ZoneInfo("Europe/London")) + 24 * day * HOUR for day in range(6)]
    recipe = sf.Recipe(sf.complete(by=[], time="ts", every="1d"), timezone="Europe/London")
    assert recipe.fit_transform(pa.table({"ts": midnights[::5]}))[1]["ts"].to_pylist() == midnights


def test_complete_refuses_a_stray_date():
    data = pa.table({"user": ["a", "b", "b"], "day": [dt.date(2024, 1, 1), dt.date(2024, 1, 1), dt.date(9999, 12, 31)]})
    with pytest.raises(sf.DataError, match=r"`user` = 'b'.*9999-12-31"):
        run([sf.complete(by="user", time="day", every="1d")], data)


def scores(seed=1):
    table = events(300, seed).select(["id", "user", "ts", "item"]).rename_columns(["score", "user", "ts", "note"])
    return table.append_column("written", events(300, seed + 1)["ts"])


@pytest.mark.parametrize("options", [{}, {"tolerance": "3h"}, {"known_at": "written", "tolerance": "1d"}], ids=str)
def test_asof_join_takes_the_latest_known_row(options):
    def match(row):
        known = [s for s in table if row["user"] and s["user"] == row["user"] and row["ts"] and s["ts"]]
        known = [s for s in known if s["ts"] <= row["ts"]]
        if "known_at" in options:
            known = [s for s in known if s["written"] and s["written"].timestamp() <= row["ts"].timestamp()]
        hours = {None: 1e6, "3h": 3, "1d": 24}[options.get("tolerance")]
        known = sorted((s for s in known if age(s, row["ts"]) <= hours * HOUR), key=lambda s: s["ts"])
        return {name: known[-1][name] if known else None for name in ("score", "note")}

    data, table = events(), records(scores())
    step = sf.asof_join("scores", by="user", time="ts", columns=["score", "note"], **options)
    out = run([step], data, tables={"scores": scores()})
    assert out.select(["score", "note"]).to_pylist() == list(map(match, records(data)))


def test_flights_join_to_planes_and_weather_as_in_pandas():
    flights = pd.read_csv(DATA / "flights.csv.gz", usecols=["tailnum", "origin", "time_hour"], nrows=40_000)
    flights["time_hour"] = pd.to_datetime(flights["time_hour"]) + pd.Timedelta("20min")
    planes, weather = pd.read_csv(DATA / "planes.csv"), pd.read_csv(DATA / "weather.csv", parse_dates=["time_hour"])
    recipe = sf.Recipe(
        sf.join("planes", by="tailnum", columns={"seats": "seats", "year": "built"}),
        sf.asof_join("weather", by="origin", time="time_hour", columns=["temp"]),
    )
    _, done = recipe.run(flights, tables={"planes": DATA / "planes.csv", "weather": DATA / "weather.csv"})
    expected = flights.merge(planes, "left", on="tailnum").reset_index().sort_values("time_hour")
    weather = weather.assign(seen=weather["time_hour"]).sort_values("time_hour")
    expected = pd.merge_asof(expected, weather, on="time_hour", by="origin").sort_values("index")
    got = done.output[["seats", "built", "temp"]].astype(float)
    np.testing.assert_array_equal(got, expected[["seats", "year_x", "temp"]])
    assert f"found no match for {expected['seats'].isna().sum():,} rows" in str(done.summary)
    oldest = (expected["time_hour"] - expected["seen"]).max()
    assert f"oldest match in `weather` was {oldest.total_seconds() / 60:.0f}m old" in str(done.summary)


TRAILING = [
    sf.filter("item is null or item <> 'milk' or shop = 0"),
    sf.asof_join("scores", by="user", time="ts", columns=["score"], known_at="written"),
    window(features([frame for frame, _ in FRAMES[:-1]], OVER[:10]) | ROWS_BACK),
    sf.fill(["x", "item"], by=["user", "shop"], order_by="ts", limit="9h"),
    window({"of others": {"mean": "score", "span": "2d"}, "of earlier": {"max": "count_x_4"}}, by="shop"),
]
TABLES = {"tables": {"scores": scores()}}


def between(table, start, end):
    return table.filter([bool(row["ts"]) and start * HOUR <= row["ts"] - START < end * HOUR for row in records(table)])


@pytest.mark.parametrize("seed", range(3))
def test_later_rows_never_change_an_earlier_rows_features(seed):
    cut = 40 + 70 * seed
    early, recipe = between(events(seed=seed), 0, cut), sf.Recipe(*TRAILING)
    expected = recipe.fit_transform(early, **TABLES)[1]
    for other in (seed, 10):
        data = pa.concat_tables([between(events(seed=other), cut, 300), early])
        table = pa.concat_tables([scores(), between(scores(other + 5), cut, 300)])
        assert bits(between(recipe.fit_transform(data, tables={"scores": table})[1], 0, cut)) == bits(expected)


@pytest.mark.parametrize("first", [[], [sf.complete(by=["user", "shop"], time="ts", every="2h")]], ids=["", "complete"])
def test_day_by_day_with_history_gives_the_same_bits(first):
    data = between(events(), 0, 300).sort_by("ts")
    steps = [*first, *TRAILING[1:-1]] if first else TRAILING
    fitted, whole = sf.Recipe(*steps, sf.scale("count_x_4")).fit_transform(data, **TABLES)
    days = [
        fitted.transform(between(data, hour, hour + 48), history=between(data, 0, hour), **TABLES)
        for hour in range(0, 300, 48)
    ]
    assert bits(pa.concat_tables(days)) == bits(whole)


def test_labels_of_the_history_serve_rows_that_have_none():
    past = pa.table({"k": [1, 1], "t": [1, 2], "y": [1, 0]})
    step = sf.window(by="k", order_by="t", features={"rate": {"mean": "y", "delay": 0}})
    fitted, today = sf.Recipe(step, target="y").fit(past), pa.table({"k": [1], "t": [3]})
    assert fitted.transform(today, history=past).to_pylist() == [{"k": 1, "t": 3, "rate": 0.5}]
    assert fitted.transform_one({"k": 1, "t": 3}, history=past) == {"k": 1, "t": 3, "rate": 0.5}
    assert fitted.transform(today, history=False)["rate"].to_pylist() == [None]
    with pytest.raises(sf.Error, match="In the history.*`y`"):
        fitted.transform(today, history=past.drop_columns("y"))
    with pytest.raises(sf.Error, match="history="):
        fitted.transform_one({"k": 1, "t": 3})
    assert "counts twice" in str(fitted.run(past, history=past).summary)


def test_spilling_changes_no_bit_even_if_one_entity_has_half_of_the_rows(tmp_path, monkeypatch):
    data = events(150_000, users=["the largest user"] * 50 + [f"u{n}" for n in range(50)], hours=40_000)
    steps = [
        TRAILING[1],
        window(features([{"span": "1d"}, {"whole": True}], OVER[1:5]) | ROWS_BACK, by="user"),
        sf.fill("x", by="user", order_by=["ts", "item"], method="linear"),
        sf.complete(by="user", time="ts", every="4w"),
    ]
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    assert run(steps, data, memory="1MB", threads=3, **TABLES).equals(run(steps, data, **TABLES))
    assert list(tmp_path.iterdir()) == []
    monkeypatch.setenv("TMPDIR", str(tmp_path / "absent"))
    with pytest.raises(sf.FileError, match="spilling"):
        run(steps, data, memory="1MB", **TABLES)


def test_rejected_rows_take_no_part_and_frames_keep_their_index():
    frame = pd.DataFrame({"t": [3, 2, 1], "x": [1.0, np.inf, 0.0]}, index=list("cba"))
    steps = [sf.window(by=[], order_by="t", features={"n": {"count": "x"}})]
    recipe = sf.Recipe(*steps, invalid="quarantine", read={"missing": {"t": [-1]}})
    _, done = recipe.run(frame)
    assert done.output["n"].to_dict() == {"c": 2, "a": 1}
    assert (list(done.rejects.index), list(done.rejects.columns)) == (["b"], ["t", "x", "reason"])
    assert recipe.run(pl.from_pandas(frame))[1].rejects.columns == ["t", "x", "reason"]
    with pytest.raises(sf.InvalidValueError, match="infinite"):
        run(steps, frame)


def test_a_result_isnt_taken_for_a_marker_of_missing_values():
    recipe = sf.Recipe(sf.window(by=[], order_by="t", features={"total": {"sum": "x"}}), read={"missing": [-9]})
    assert recipe.fit_transform(pa.table({"t": [1, 2, 3], "x": [-4, -9, -5]}))[1]["total"].to_pylist() == [-4, -4, -9]


def test_a_target_may_come_from_a_joined_table():
    steps = [sf.join("labels", by="k", columns=["y"]), sf.window(by="k", order_by="t", features={"n": {"count": "t"}})]
    data, tables = pa.table({"k": [1, 1], "t": [1, 2]}), {"labels": pa.table({"k": [1], "y": ["yes"]})}
    fitted, out = sf.Recipe(*steps, target="y").fit_transform(data, tables=tables)
    assert out["y"].to_pylist() == ["yes", "yes"]
    assert fitted.transform(data).column_names == fitted.feature_names == ["k", "t", "n"]
    with pytest.raises(sf.RecipeError, match="leak"):
        sf.Recipe(*steps, sf.derive(z="y = 'yes'"), target="y").fit(data, tables=tables)


@pytest.mark.parametrize(
    ("step", "words"),
    [
        (window({"f": {"sum": "x", "mean": "x"}}), "one function"),
        (window({"f": {"summ": "x"}}), "Did you mean `sum`"),
        (window({"f": {"sum": "item"}}), "needs numbers"),
        (window({"f": {"sum": "x", "span": 30}}), "such as 30d"),
        (window({"f": {"sum": "x", "span": "1mo"}}), "The units are"),
        (window({"f": {"sum": "x", "span": "1d", "rows": 3}}), "one of"),
        (window({"f": {"sum": "x", "span": "1d", "delay": "2d"}}), "holds nothing"),
        (window({"f": {"lag": "x", "rows": 3}}), "no frame"),
        (window({"x": {"sum": "x"}}), "already a column"),
        (window({"f": {"diff": "id", "delay": 0}}), "target"),
        (window({"f": {"sum": "x"}}, by="id"), "leak"),
        (sf.window(by="user", order_by="item", features={"f": {"sum": "x"}}), "`cast` it"),
        (sf.aggregate(by="user", time="ts", features={"id": {"sum": "x"}}), "as_of="),
        (sf.aggregate(by="user", features={"f": {"sum": "x", "span": "1d"}}), "`time`"),
        (sf.join("score", by="user"), "Did you mean `scores`"),
        (sf.join("scores", by="user"), "already a column `ts`"),
        (sf.join("scores", by={"shop": "user"}, columns="score"), "can't be compared"),
    ],
)
def test_mistakes_are_explained(step, words):
    with pytest.raises(sf.Error, match=words):
        sf.Recipe(step, target="id").fit_transform(events(20), **TABLES)


def test_the_command_takes_history_tables_and_a_time(tmp_path):
    def samefit(*args):
        return subprocess.run([COMMAND, *args], cwd=tmp_path, capture_output=True, text=True)

    data, steps = events(), [TRAILING[1], sf.aggregate(by="user", time="ts", features={"top": {"max": "score"}})]
    for name, table in {"past": between(data, 0, 99), "today": between(data, 99, 300), "scores": scores()}.items():
        pq.write_table(table, tmp_path / f"{name}.parquet")
    (tmp_path / "recipe.yaml").write_text(json.dumps({"steps": steps}))
    given = ["--table", "scores=scores.parquet", "--as-of", "2024-04-02T00:00:00Z"]
    assert samefit("fit", "recipe.yaml", "past.parquet", "-o", "fitted.json", *given).returncode == 0
    transform = ["transform", "fitted.json", "today.parquet", *given, "-o"]
    assert "--history FILE" in samefit(*transform, "out.parquet").stderr
    assert samefit(*transform, "out.parquet", "--no-history").returncode == 0
    assert samefit(*transform, "past.parquet", "--history", "past.parquet").returncode == 2
    assert samefit(*transform, "out.parquet", "--history", "past.parquet").returncode == 0
    expected = run(steps, data, as_of="2024-04-02T00:00:00Z", **TABLES)
    assert pq.read_table(tmp_path / "out.parquet").to_pylist() == expected.to_pylist()


def test_the_history_loses_the_rows_that_the_fit_did():
    rows = pa.table({"t": range(5), "y": [10.0, 20.0, 30.0, -999.0, 50.0]})
    rate = sf.window(by=[], order_by="t", features={"rate": {"mean": "y", "delay": 0}})
    fitted, training = sf.Recipe(sf.filter("y > 0"), rate, target="y").fit_transform(rows)
    served = fitted.transform_one({"t": 4}, history=rows[:4])
    assert served["rate"] == training["rate"][-1].as_py() == 20.0


@pytest.mark.parametrize("method", ["backward", "linear"])
def test_a_delay_does_not_hide_a_label_that_was_filled_from_later_rows(method):
    rate = sf.window(by=[], order_by="t", features={"rate": {"mean": "y", "delay": 0}})
    recipe = sf.Recipe(sf.fill("y", by=[], order_by="t", method=method), rate, target="y")
    with pytest.raises(sf.RecipeError, match=r"`rate` is made from .* leak"):
        recipe.fit(pa.table({"t": range(3), "y": [1.0, None, 3.0]}))


def test_the_difference_of_a_boolean_is_whole():
    rows = pa.table({"t": [1, 2, 3, 4], "on": [True, False, False, True]})
    _, out = sf.Recipe(sf.window(by=[], order_by="t", features={"change": {"diff": "on"}})).fit_transform(rows)
    assert out["change"].to_pylist() == [None, -1, 0, 1]
