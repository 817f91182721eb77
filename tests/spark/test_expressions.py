"""Every function and operator beside real Spark: the same type, the same values, and invalid where Spark raises."""

import math
import random
import re
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pytest
from pyspark.sql import Column

import samefit as sf

ROWS = 600
HERE = Path(__file__).parent

FLOATS = [0.0, -0.0, 1.0, -1.0, 0.5, -0.5, 1.5, 2.5, -2.5, 2.675, 1.005, 0.125, 25.0, 1e-3, 9.99e-4, 1e7, 1e-300]
FLOATS += [1e15 + 0.5, 0.49999999999999994, 2.0**63, -(2.0**63), 1e19, 1.7976931348623157e308, 710.0, 123456789.125]
FLOATS += [math.inf, -math.inf, math.nan]
INTEGERS = [0, 1, -1, 2, -2, 5, 15, 25, -25, 2**31, 2**53 + 1, 2**62, 2**63 - 1, -(2**63), -(2**63) + 1]
TEXTS = ["", "  ", "a", "A", "aa", "aaa", " a b ", "\ta\n", "a,b,,c", "a.b", "50%", "a_b", "a\\b", "it's", "x1y22z333"]
TEXTS += [
    "Straße",
    "ßa ǆb",
    "ΟΔΟΣ",
    "İi",
    "თბილისი",
    "naïve café",
    "日本語",
    "😀a😀",
    "a text that is longer than a cell",
    "hELLO wORLD",
]
NUMERALS = [
    "0",
    "-0",
    "+7",
    " 12 ",
    "\t3\n",
    "007",
    "1.5",
    "1.",
    ".5",
    "1e3",
    "1E-2",
    "1.5d",
    "2f",
    "1L",
    "1,000",
    "1 2",
]
NUMERALS += ["NaN", "nan", "inf", "-Infinity", "+INF", "9223372036854775807", "9223372036854775808", "1e999", "-", "."]
NUMERALS += ["true", "T", " yes ", "n", "FALSE", "on", "abc", "1_000", "-nan", "-NaN", "٣"]
STAMPS = [
    "2024",
    "2024-3",
    "2024-3-9",
    " 2024-03-09 ",
    "2024-02-30",
    "2023-02-29",
    "2024-13-01",
    "24-03-09",
    "20240309",
]
STAMPS += ["2024-03-09T", "2024-03-09 x", "2024-03-09x", "2024-03 10:00", "2024-03-09 10", "2024-03-09 1:2", "2024-03-"]
STAMPS += ["2024-03-09T1:2:3", "2024-03-09 24:00:00", "2024-03-09 10:00:60", "2024-03-09 10:00:00.", "+2024-03-09"]
STAMPS += ["2024-03-09 10:00:00.123456789", "2024-03-10 02:30:00", "2024-11-03 01:30:00", "0001-01-01", "03/09/2024"]
STAMPS += ["2024-03-09 10:00:", "2024-03-09  10:00:00", "-0044-03-15", "12024-03-09", "2024-003-09", "soon"]
ZONES = ["Z", " UTC", "+08:00", "-0530", "+8", " +01", ".5Z", " America/Los_Angeles", " GMT+2", " Mars", "+19:00"]
FORMATTED = ["09/03/2024", "9/3/2024", "31/04/2024", "29/02/2023", "09/03/24", "09/03/2024 ", "20240309", "2024039"]
FORMATTED += ["9 Mar 2024", "9 MAR 2024", "9 March 2024", "3/9/24 12:05 AM", "3/9/24 1:05 pm", "3/9/24 13:05 PM"]
FORMATTED += ["2024-366", "2023-366", "2024-03-09T10:00:00.5+08:00", "2024-03-09T10:00:00.123Z", "10:30", "24:00"]
FORMATTED += ["2024-03-09T10:00:00.1234Z", "20240309 1030-0500", "20240309103059", "3/9/24 0:05 AM"]
# Either side of changes of the clocks in the zones below, as UTC and as their own readings.
CHANGES = [(2024, 3, 10, 7), (2024, 11, 3, 6), (2024, 3, 9, 7), (2024, 11, 2, 6), (2024, 10, 3, 6), (2024, 11, 3, 1)]
CHANGES += [(2024, 3, 10, 2), (2024, 4, 6, 15), (2024, 10, 5, 15), (2018, 11, 4, 3), (2018, 2, 18, 2)]
TIMES = [datetime(*change) + timedelta(minutes=minutes) for change in CHANGES for minutes in (-30, 0, 30)]
TIMES += [datetime(1970, 1, 1), datetime(1969, 12, 31, 23, 59, 59, 500000), datetime(1582, 10, 10, 12)]
TIMES += [
    datetime(2024, 2, 29, 23, 59, 59, 999999),
    datetime(2024, 1, 31, 12),
    datetime(2024, 3, 1),
    datetime(9000, 7, 1),
]
TIMES += [
    datetime(2021, 1, 3),
    datetime(2024, 12, 30),
    datetime(2023, 2, 28),
    datetime(1900, 3, 1),
    datetime(100, 1, 1),
]


def generate():
    rng = random.Random(7)

    def column(edges, make, kind):
        """Each edge value, then a mix in which edges meet those of other columns."""
        mixed = (rng.choices([None, rng.choice(edges), make()], [1, 5, 4])[0] for _ in range(ROWS - len(edges)))
        return pa.array([*edges, *mixed], kind, from_pandas=False)

    def number():
        return rng.choice([round(rng.uniform(-50, 50), rng.randint(0, 4)), rng.gauss(0, 1) * 10 ** rng.randint(-9, 15)])

    def word(longest):
        return "".join(rng.choices("aabAB ,.1é", k=rng.randint(1, longest)))

    def time():
        return datetime(1990, 1, 1) + timedelta(seconds=rng.randrange(2 * 10**9), microseconds=rng.choice([0, 120300]))

    def written():
        shapes = ["%d/%m/%Y", "%Y%m%d", "%d %b %Y", "%m/%d/%y %I:%M %p", "%Y-%j", "%Y%m%d%H%M%S", "%Y-%m-%d %H:%M:%S"]
        return time().strftime(rng.choice(shapes))

    kinds = [
        ("x y", FLOATS, number, pa.float64()),
        ("i j", INTEGERS, lambda: rng.randint(-(10 ** rng.randint(1, 12)), 1000), pa.int64()),
        ("k n", [0, 1, -1, 2, 3], lambda: rng.randint(-14, 31), pa.int32()),
        ("p q", [True, False], lambda: None, pa.bool_()),
        ("s t", TEXTS, lambda: word(20), pa.string()),
        ("u", ["a", "aa", ",", "b", "é"], lambda: word(2), pa.string()),
        ("numeral", NUMERALS, lambda: str(rng.choice([number(), rng.randint(-30, 30)])), pa.string()),
        ("stamp", STAMPS, lambda: str(time()), pa.string()),
        (
            "zoned",
            [f"2024-03-09 10:00:00{zone}" for zone in ZONES] + ["2024-03-09 10:00Z"],
            lambda: f"{time()}Z",
            pa.string(),
        ),
        ("formatted", FORMATTED, written, pa.string()),
        ("d d2", [t.date() for t in TIMES] + [date(1, 1, 1), date(9999, 12, 31)], lambda: time().date(), pa.date32()),
        ("ts ts2", TIMES, time, pa.timestamp("us")),
        (
            "at at2",
            [t.replace(tzinfo=UTC) for t in TIMES],
            lambda: time().replace(tzinfo=UTC),
            pa.timestamp("us", "UTC"),
        ),
    ]
    columns = {name: column(*kind) for names, *kind in kinds for name in names.split()}
    return pa.table({"row": range(ROWS), **columns, "a.b c": columns["x"], "date": columns["d"]})


def read_groups():
    """`{heading: expressions}`. A line with `{a|b}` stands for one with each choice."""

    def expand(line):
        choice = re.search(r"\{([^{}]*\|[^{}]*)\}", line)
        if not choice:
            return [line]
        return [e for one in choice[1].split("|") for e in expand(line[: choice.start()] + one + line[choice.end() :])]

    groups = re.split(r"^# ", (HERE / "expressions.txt").read_text(encoding="utf-8"), flags=re.MULTILINE)[1:]
    return {head: [e for line in lines if line for e in expand(line)] for head, *lines in map(str.splitlines, groups)}


TABLE = generate()
GROUPS = read_groups()
# Spark's own results differ by a bit or two between machines for these.
INEXACT = re.compile(r"\b(exp|expm1|ln|log\w*|pow|power|a?sinh?|a?cosh?|a?tanh?|atan2|cbrt|hypot)\(")


def present(value):
    is_missing = value != value or (isinstance(value, str) and not value.strip(" "))
    return None if is_missing else value


def plain(array):
    """The values, with dates and times as numbers, which Python can hold whatever the year."""
    if pa.types.is_temporal(array.type):
        array = array.cast(pa.int32() if pa.types.is_date(array.type) else pa.int64())
    return [float(v) if v is not None and pa.types.is_decimal(array.type) else v for v in array.to_pylist()]


def logical(kind):
    if pa.types.is_integer(kind):
        return pa.int64()
    if pa.types.is_floating(kind) or pa.types.is_decimal(kind):
        return pa.float64()
    if pa.types.is_timestamp(kind):
        return pa.timestamp("us", kind.tz and "UTC")
    return pa.string() if kind in (pa.string_view(), pa.large_string()) else kind


def ours(expression, zone):
    """The value, and whether it is null inside the expression: itself null where the row is invalid."""
    derive = {"value": expression, "is_null": f"isnull({expression})"}
    recipe = {"invalid": "missing", "steps": [{"derive": derive}], **({"timezone": zone} if zone else {})}
    return sf.Recipe.from_dict(recipe).fit_transform(TABLE)[1]


def theirs(spark, expressions, zone):
    """Each expression's value in a list of one, which is null on the rows where Spark raises."""
    session = spark.newSession()
    session.conf.set("spark.sql.ansi.enabled", "true")
    session.conf.set("spark.sql.session.timeZone", zone or "UTC")
    # A shared part would be evaluated outside the expression that catches its error.
    session.conf.set("spark.sql.subexpressionElimination.enabled", "false")
    session.conf.set("spark.sql.codegen.wholeStage", "false")
    sql, parser = session._jvm.org.apache.spark.sql, session._jsparkSession.sessionState().sqlParser()
    catch, as_column = sql.catalyst.expressions.TryEval, sql.classic.ExpressionUtils.column
    # The parser reads time literals in the zone of the active session.
    sql.SparkSession.setActiveSession(session._jsparkSession)
    caught = [catch(parser.parseExpression(f"array({e})")) for e in expressions]
    sql.SparkSession.setActiveSession(spark._jsparkSession)
    entered = [
        pa.array(map(present, column.to_pylist()), column.type)
        if column.type in (pa.float64(), pa.string())
        else column
        for column in TABLE.columns
    ]
    kinds = {pa.timestamp("us"): "timestamp_ntz", pa.timestamp("us", "UTC"): "timestamp", pa.date32(): "date"}
    kinds |= {pa.int64(): "bigint", pa.int32(): "int", pa.bool_(): "boolean"}
    schema = ", ".join(f"`{field.name}` {kinds.get(field.type, field.type)}" for field in TABLE.schema)
    # After a shuffle, the optimiser can't evaluate the rows itself, and generated code does.
    frame = session.createDataFrame(pa.table(entered, TABLE.column_names), schema).repartition(1)
    result = frame.select("row", *(Column(as_column(e)).alias(f"c{n}") for n, e in enumerate(caught))).toArrow()
    return [column.combine_chunks() for column in result.sort_by("row").columns[1:]]


def agree(mine, other, is_inexact):
    if isinstance(mine, float) and isinstance(other, float):
        return repr(mine) == repr(other) or (is_inexact and abs(mine - other) <= 4 * math.ulp(other))
    return mine == other


def difference(expression, mine, lists):
    values = pc.list_element(lists, 0)
    if logical(mine["value"].type) != logical(values.type):
        return f"{expression}: {mine['value'].type}, and Spark gives {values.type}"
    is_inexact, wrong = bool(INEXACT.search(expression)), []
    rows = zip(
        plain(mine["value"]), mine["is_null"].to_pylist(), plain(values), lists.is_null().to_pylist(), strict=True
    )
    for row, (value, is_null, expected, raises) in enumerate(rows):
        if is_null != (None if raises else expected is None) or not agree(value, present(expected), is_inexact):
            inputs = {
                name: TABLE[name][row].as_py() for name in re.findall(r"\w+", expression) if name in TABLE.column_names
            }
            found = "invalid" if is_null is None else repr(value)
            wrong.append(f"{inputs} gives {found}, and Spark {'raises' if raises else repr(expected)}")
    return f"{expression}: {len(wrong)} rows, such as {'; '.join(wrong[:3])}" if wrong else None


RUNS = [(group, None) for group in GROUPS if group != "times with a zone"]
RUNS += [("times with a zone", zone) for zone in ("America/New_York", "Australia/Lord_Howe", "America/Sao_Paulo")]


@pytest.mark.parametrize(("group", "zone"), RUNS)
def test_expressions_agree_with_spark(spark, group, zone):
    results = {expression: ours(expression, zone) for expression in GROUPS[group]}
    # With no `timezone`, the times that Spark would put in its session's zone have none.
    asked = [
        f"cast({e} as timestamp_ntz)" if not zone and mine["value"].type == pa.timestamp("us") else e
        for e, mine in results.items()
    ]
    differences = map(difference, results, results.values(), theirs(spark, asked, zone))
    report = "\n".join(filter(None, differences))
    assert not report, report


def test_every_documented_function_is_compared():
    manual = (HERE.parents[1] / "docs/expressions.md").read_text(encoding="utf-8")
    tables = "\n".join(
        line.split("|")[1] for line in manual.split("## Functions")[1].splitlines() if line.startswith("|")
    )
    documented = set(re.findall(r"`(\w+)", tables))
    compared = set(re.findall(r"(\w+)\(", " ".join(e for group in GROUPS.values() for e in group)))
    assert len(documented) > 100
    assert documented - compared == set()
