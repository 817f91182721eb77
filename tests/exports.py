"""What the tests of exported SQL share: recipes that try its corners, and how its results must agree."""

import datetime as dt
import math
from dataclasses import dataclass

import duckdb
import numpy as np
import pyarrow as pa
from contract import Case

import samefit as sf

TOLERANCE = 1e-12
"""Of the larger of 1 and the value."""
REFUSED = {"call": "the function `f`"}
"""The contract's cases that no dialect takes, with words of the refusal."""


def export(fitted, to, arguments, **options):
    return sf.export(
        fitted, to, **{name: arguments[name] for name in ("as_of", "history") if name in arguments}, **options
    )


def on_duckdb(sql, table, tables=None):
    """In a session whose settings would change a careless query's results."""
    with duckdb.connect() as session:
        session.execute(
            "SET TimeZone = 'Asia/Kathmandu'; SET default_order = 'DESC'; SET default_null_order = 'NULLS_FIRST';"
            "SET integer_division = true; SET default_collation = 'nocase'"
        )
        for name, rows in {"input": table, **(tables or {})}.items():
            session.register(name, rows)
        return session.sql(sql).to_arrow_table()


def plain(column):
    """With times as numbers, and one way to be missing."""
    if pa.types.is_temporal(column.type):
        column = column.cast(pa.int32() if pa.types.is_date(column.type) else pa.int64())
    return [None if value != value else value for value in column.to_pylist()]


def kind(column):
    if pa.types.is_timestamp(column.type):
        return "instant" if column.type.tz else "timestamp"
    return "string" if "string" in str(column.type) else str(column.type)


def agree(a, b):
    if isinstance(a, float) and isinstance(b, float):
        return math.isclose(a, b, rel_tol=TOLERANCE, abs_tol=TOLERANCE)
    return a == b


def assert_agrees(got, expected, in_order=True):
    assert got.column_names == expected.column_names
    assert [kind(column) for column in got.columns] == [kind(column) for column in expected.columns]
    assert len(got) == len(expected)

    def rough(row):
        return repr([f"{value + 0:.6g}" if isinstance(value, float) else value for value in row])

    rows = [list(zip(*map(plain, table.columns), strict=True)) for table in (got, expected)]
    for ours, theirs in zip(*(rows if in_order else [sorted(side, key=rough) for side in rows]), strict=True):
        wrong = {name: pair for name, *pair in zip(got.column_names, ours, theirs, strict=True) if not agree(*pair)}
        assert not wrong, (wrong, theirs)


@dataclass
class Corner(Case):
    table: pa.Table = None
    has_ties: bool = False
    """Whether its results follow the table's order."""
    new: pa.Table = None

    def fitted(self):
        return self.recipe.fit(self.table, **self.arguments)

    @property
    def rows(self):
        return self.table if self.new is None else self.new


ODD = [
    "it's",
    'say "a"',
    "`b`",
    "back\\slash\\",
    "\\'",
    "${spark.app.name}",
    "${env:HOME}",
    "{{ ref('x') }}",
    "{% if %}",
]
ODD += [
    "{# c",
    "a\nb\r",
    "*/ /*",
    "-- ;",
    "x;\n",
    "#1# @",
    "a.b",
    "%_",
    "$1",
    "東京😀",
    "\t",
    "null",
    "Ab",
    "aB",
    ":x ?",
]


def odd_table(names):
    columns = {name: [float(at), None, 3.5, 9.0] * (len(ODD) // 4) for at, name in enumerate(names)}
    return pa.table({"level": ODD, "few": ODD[4:10] * (len(ODD) // 6), **columns})


def events(rows=240, seed=3):
    """A few entities, around changes of New York's clocks, with tied times, gaps, and rows with no key or time."""
    rng = np.random.default_rng(seed)

    def gappy(values, share=0.25, type=None):
        return pa.array(values, type, mask=rng.random(rows) < share)

    hours = rng.integers(0, 60, rows) * 3 + rng.choice([0, 238 * 24], rows)
    times = [dt.datetime(2024, 3, 7) + dt.timedelta(hours=int(hour), minutes=30) for hour in hours]
    return pa.table(
        {
            "id": np.arange(rows),
            "who": gappy(rng.choice(["a", "b", "c", " "], rows, p=[0.5, 0.4, 0.07, 0.03]).tolist(), 0.02),
            "ts": gappy(times, 0.03, pa.timestamp("us")),
            "at": gappy(times, 0.03, pa.timestamp("us", "UTC")),
            "day": gappy([time.date() for time in times], 0.03, pa.date32()),
            "tick": gappy(hours - 50, 0.03),
            "x": gappy(np.where(rng.random(rows) < 0.05, np.nan, rng.normal(0, 5, rows).round(1))),
            "n": gappy(rng.integers(0, 5, rows)),
            "tag": gappy(rng.choice(["p", "q", "r", ""], rows).tolist()),
            "on": gappy(rng.random(rows) < 0.5),
        }
    )


def features(frames, delay, timed=True):
    functions = [{name: "x"} for name in ("mean", "sum", "std", "median", "distinct", "min")]
    functions += [{"count": "n"}, {"max": "ts"}, {"max": "on"}, {"first": "tag"}, {"last": "x"}, {"distinct": "tag"}]
    found = [{**function, **frame} for frame in frames for function in functions]
    for late in [{}, {"delay": delay}] if timed else [{}]:
        found += [{name: column, "n": 2, **late} for name, column in [("lag", "tag"), ("diff", "n"), ("diff", "day")]]
        found += [{"diff": "on", **late}, *([{"since": "tag", **late}] if timed else [])]
    return {f"f{at}": feature for at, feature in enumerate(found)}


def frames(span, delay):
    return [{**frame, **late} for frame in ({}, {"rows": 3}, {"span": span}) for late in ({}, {"delay": delay})]


def corners():
    names = [name for name in ODD if name != "aB"]
    odd, history = odd_table(names), events()
    steps = [sf.impute(names, by=["level", "few"]), sf.scale(names[:9]), sf.ordinal("level", suffix="{{")]
    steps += [
        sf.hash("level", buckets=1000, suffix="${x}"),
        sf.lump("level", max_levels=20),
        sf.one_hot(["level", "few"]),
    ]
    yield Corner("odd names and levels", steps, {"read": {"missing": ["$1", 9]}}, table=odd)

    rng = np.random.default_rng(1)
    counts = pa.table({name: rng.integers(1, 400, 3000) / 7 for name in "abcd"})
    steps = [sf.log("a"), sf.log("b", kind="log1p"), sf.log("c", kind="log10"), sf.power("d"), sf.impute(), sf.scale()]
    steps += [sf.bin(list("abcd"), count=150, suffix="_bin"), sf.quantile(list("abcd"))]
    yield Corner("edges at the logs of common values", steps, table=counts)

    levels = pa.table({"k": [f"k{n}" for n in range(3000)], "n": np.arange(3000) % 700, "y": rng.random(3000)})
    steps = [sf.impute("y", by=["k", "n"]), sf.frequency("n"), sf.ordinal("k", order="frequency")]
    new = levels.set_column(2, "y", pa.nulls(3000, pa.float64()))
    yield Corner("many levels", steps, table=levels.slice(100), new=new)

    steps = [step for _ in range(15) for step in (sf.derive(a="if(a > b, a - b, a + b)"), sf.scale("a"))]
    yield Corner("a long chain", [*steps, sf.filter("a < 1")], table=counts.slice(0, 50))

    steps = [
        sf.filter("x > 0"),
        sf.log("x"),
        sf.derive(hour="hour(at)"),
        sf.hash(["n", "on", "day", "ts", "at"], buckets=7),
    ]
    yield Corner("a filter guards a log", steps, {"timezone": "America/New_York"}, table=history)

    def keyed(name, steps, has_ties=False, **arguments):
        settings = {"timezone": "America/New_York"}
        return Corner(name, steps, settings, False, arguments, table=history, has_ties=has_ties)

    others = [{"whole": True}, *({**frame, "current": False} for frame in ({}, {"rows": 3}, {"span": "1d"}))]
    made = features(frames("1d", "6h") + others, "6h")
    yield keyed("windows", [sf.window(by="who", order_by=["ts", "id"], features=made, ties="any")])
    for time, span, delay in [("day", "3d", "1d"), ("tick", 12, 0), ("at", "9h", "0s")]:
        yield keyed(
            f"tied windows by {time}",
            [sf.window(by=[], order_by=time, features=features(frames(span, delay), delay))],
            True,
        )
    for time in (["at", "id"], []):
        made = features(frames("2d", "6h") if time else [{}, {"rows": 3}], "6h", bool(time))
        step = sf.aggregate(by=["who", "on"], time=time, features=made)
        yield keyed(f"aggregate by {time}", [step], not time, as_of="2024-11-03 01:30:00")
    fills = [(method, limit) for method in ("forward", "backward", "linear") for limit in (None, 2, "6h")]
    steps = [sf.fill("x", by="who", order_by=["at", "id"], method=m, limit=n, suffix=f"_{m}_{n}") for m, n in fills]
    yield keyed("fills", steps)
    for time, every in [("at", "1d"), ("day", "2d"), ("tick", 100)]:
        steps = [sf.filter("id < 60"), sf.complete(by="who", time=time, every=every, until="as_of")]
        steps += [sf.window(by="who", order_by=[time, "id"], features={"so_far": {"sum": "x", "rows": 4}})]
        yield keyed(f"complete by {time}", steps, as_of=6000 if time == "tick" else "2024-11-20")

    other = events(seed=4).rename_columns({"ts": "from", "id": "other"})
    other = other.append_column("written", other["from"].take(rng.permutation(len(other))))
    for known_at in (None, "written"):
        columns = {"other": "other", "tag": "its_tag", "at": "its_time"}
        step = sf.asof_join("t", by="who", time={"ts": "from"}, columns=columns, tolerance="2d", known_at=known_at)
        yield keyed(f"tied as-of join known at {known_at}", [step], True, tables={"t": other})
    steps = [sf.join("t", by={"n": "other"}, columns={"x": "its_x", "who": "its"})]
    steps += [sf.asof_join("t", by=[], time={"tick": "other"}, columns={"on": "its_on"}, tolerance=9)]
    steps += [sf.derive(one="'a'"), sf.asof_join("t", by={"one": "who"}, time={"id": "other"}, columns={"n": "its_n"})]
    yield keyed("joins", steps, tables={"t": other})


CORNERS = list(corners())
