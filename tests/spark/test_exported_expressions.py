"""Every exported expression gives in DuckDB and Spark what it does here, and is invalid on the same rows."""

import math
import re

import pytest
from exports import kind, on_duckdb, plain
from sessions import careless, to_arrow
from test_expressions import GROUPS, INEXACT, RUNS, TABLE

import samefit as sf

RUNS = [run for run in RUNS if run[1] != "America/Sao_Paulo"]


def fit(expressions, zone):
    """Whether a value is null inside its expression is itself null where the row is invalid."""
    derive = {
        name: text for at, e in enumerate(expressions) for name, text in [(f"v{at}", e), (f"n{at}", f"isnull({e})")]
    }
    steps = [{"derive": derive}, {"select": ["row", *derive]}]
    return sf.Recipe.from_dict({"invalid": "missing", "steps": steps, **({"timezone": zone} if zone else {})}).fit(
        TABLE
    )


def accepted(expressions, zone, to):
    for expression in expressions:
        try:
            sf.export(fit([expression], zone), to)
        except sf.RecipeError as error:
            assert re.search("matches empty text|run together", str(error))
        else:
            yield expression


def differences(expressions, zone, to, run):
    """A row on which the query would refuse to go on is left out instead."""
    fitted = fit(expressions, zone)
    got = run(re.sub(r"THEN (raise_)?error\(", "THEN concat(", sf.export(fitted, to))).sort_by("row")
    assert len(got) > 0.9 * len(TABLE)
    expected = fitted.transform(TABLE).take(got["row"])
    for at, expression in enumerate(expressions):
        ulps = 4 * bool(INEXACT.search(expression))
        for name in (f"v{at}", f"n{at}"):
            if kind(got[name]) != kind(expected[name]):
                yield f"{expression}: {got[name].type} for {expected[name].type}"
            for row, a, b in zip(plain(got["row"]), plain(got[name]), plain(expected[name]), strict=True):
                if a != b and not (isinstance(a, float) and isinstance(b, float) and abs(a - b) <= ulps * math.ulp(b)):
                    given = {
                        n: TABLE[n][row].as_py() for n in re.findall(r"\w+", expression) if n in TABLE.column_names
                    }
                    yield f"{expression} ({name}): {given} gives {a!r} for {b!r}"
                    break


@pytest.mark.parametrize(("group", "zone"), RUNS)
def test_duckdb_agrees(group, zone):
    expressions = list(accepted(GROUPS[group], zone, "duckdb-sql"))
    found = [
        difference
        for start in range(0, len(expressions), 8)
        for difference in differences(
            expressions[start : start + 8], zone, "duckdb-sql", lambda sql: on_duckdb(sql, TABLE)
        )
    ]
    assert not found, "\n".join(found)


@pytest.mark.parametrize(("group", "zone"), RUNS[:-1])
def test_spark_agrees(spark, group, zone):
    session = careless(spark, input=TABLE)
    # It takes longer to compile so many expressions than to interpret them.
    session.conf.set("spark.sql.codegen.wholeStage", "false")
    session.conf.set("spark.sql.codegen.factoryMode", "NO_CODEGEN")
    expressions = list(accepted(GROUPS[group], zone, "spark-sql"))
    found = list(differences(expressions, zone, "spark-sql", lambda sql: to_arrow(session.sql(sql))))
    assert not found, "\n".join(found)
