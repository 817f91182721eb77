"""Exported queries and functions, on Spark. test_every_step.py has the contract's cases."""

import os
import re
import subprocess
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pyspark
import pytest
from contract import CASES, table
from exports import CORNERS, REFUSED, assert_agrees, events, export
from sessions import ENVIRONMENT, SETTINGS, careless, to_arrow, written

import samefit as sf

TRAIN, NEW = table(), table(400, seed=1)
WHOLE = next(case for case in CASES if case.name == "a whole recipe").recipe.fit(TRAIN)


def fit(*steps, data=TRAIN, **settings):
    return sf.Recipe.from_dict({**settings, "steps": list(steps)}).fit(data)


@pytest.mark.parametrize(
    "corner", [corner for corner in CORNERS if not corner.has_ties], ids=lambda corner: corner.name
)
def test_corners_agree_without_ansi_mode_too(spark, corner):
    fitted, session = corner.fitted(), careless(spark, False, input=corner.rows, **corner.arguments.get("tables", {}))
    sql = export(fitted, "spark-sql", corner.arguments)
    if corner.name == "a long chain":
        session.sql(re.search("SET .*", sql)[0])
    got = to_arrow(session.sql(sql))
    assert_agrees(got, fitted.transform(corner.rows, **corner.arguments), in_order=False)


def test_an_invalid_value_raises_even_if_nothing_reads_its_column(spark):
    session = careless(spark, False, input=TRAIN.slice(0, 2).set_column(1, "amount", [[1.0, -3.0]]))
    with pytest.raises(Exception, match=r"step 1 \(log\): `amount` has values that are 0 or less.*such as -3"):
        session.sql(sf.export(fit(sf.log("amount")), "spark-sql")).count()


def test_a_collation_makes_no_levels_equal(spark):
    rows = pa.table({"c": ["a", "A", "b"]})
    session, fitted = careless(spark, t=rows), fit(sf.ordinal(), data=rows)
    session.sql("SELECT c COLLATE UTF8_LCASE AS c FROM t").createTempView("input")
    assert_agrees(to_arrow(session.sql(sf.export(fitted, "spark-sql"))), fitted.transform(rows), in_order=False)


def test_rejects_come_from_a_table_of_any_name(spark):
    fitted, session = fit(sf.filter("age > 9"), sf.log("change"), invalid="quarantine"), careless(spark, input=NEW)
    session.conf.set("spark.sql.variable.substitute", "false")
    session.table("input").createTempView("`${env:HOME} ``{{'`")
    session.conf.set("spark.sql.variable.substitute", "true")
    got = session.sql(sf.export(fitted, "spark-sql", "`${env:HOME} ``{{'`", rejects=True))
    assert_agrees(to_arrow(got), fitted.run(NEW).rejects, in_order=False)


def test_a_tie_raises_if_it_would_change_a_result(spark):
    rows = events()
    session = careless(spark, input=rows, t=rows)
    harmless = {"late": {"sum": "x", "rows": 999, "delay": "1h"}, "latest": {"last": "ts"}}
    fitted = fit(sf.window(by="who", order_by="ts", features=harmless), data=rows)
    assert_agrees(to_arrow(session.sql(sf.export(fitted, "spark-sql"))), fitted.transform(rows), in_order=False)
    for step in [
        sf.window(by="who", order_by="ts", features={"f": {"lag": "id"}}),
        sf.aggregate(by="who", time="day", features={"f": {"last": "id"}}),
        sf.asof_join("t", by="who", time="ts", columns={"id": "f"}),
    ]:
        fitted = sf.Recipe(step).fit(rows, tables={"t": rows}, as_of="2025-01-01")
        with pytest.raises(Exception, match="`f` depends on the order of tied rows"):
            session.sql(sf.export(fitted, "spark-sql", as_of="2025-01-01")).collect()


def create(session, script):
    """Runs the statements, and gives the query that their opening comment suggests."""
    head, statements = script.split("\n\n", 1)
    for statement in statements.split(";\n")[:-1]:
        session.sql(statement)
    return "\n".join(line.removeprefix("--") for line in head.splitlines()[1:])


@pytest.fixture
def catalog(spark):
    session = careless(spark, input=NEW)
    session.sql("CREATE DATABASE features LOCATION '{}'".format(Path(written(NEW)).parent / "features"))
    yield session
    session.sql("DROP DATABASE features CASCADE")


def test_functions_give_what_every_row_wise_step_does(catalog):
    # One case of each step, as each function takes a moment to make.
    cases = {next(iter(case.steps[0])): case for case in CASES if case.row_wise and case.name not in REFUSED}
    for case in [case for case in cases.values() if case.steps[0].keys().isdisjoint({"select", "flag_missing"})]:
        fitted = case.recipe.fit(TRAIN)
        query = create(catalog, sf.export(fitted, "unity-catalog", prefix="features.f_"))
        assert_agrees(to_arrow(catalog.sql(query)), fitted.transform(NEW), in_order=False)


def test_functions_keep_odd_text_their_formulas_and_the_policy(catalog):
    rows = pa.table({"it's ${x}": [1.0, 2.0], "hour": ["a\\'{{", "`;\n"]})
    steps = [
        sf.log("it's ${x}"),
        sf.rename(**{"it's ${x}": "log"}),
        sf.derive(is_a="hour = 'a\\\\\\'{{'"),
        sf.ordinal("hour"),
    ]
    fitted = fit(*steps, data=rows)
    query = create(catalog, sf.export(fitted, "unity-catalog", "odd", prefix="features.f_"))
    catalog.read.parquet(written(rows)).createTempView("odd")
    assert_agrees(to_arrow(catalog.sql(query)), fitted.transform(rows), in_order=False)
    described = "\n".join(row[0] for row in catalog.sql("DESCRIBE FUNCTION EXTENDED features.f_log").collect())
    assert re.search(r"Comment: +ln\(`it's", described)
    with pytest.raises(Exception, match="0 or less"):
        catalog.sql("SELECT features.f_log(-1)").collect()


def test_the_scala_example_applies_a_query(tmp_path):
    jars, example = (
        Path(pyspark.__file__).parent / "jars" / "*",
        Path(__file__).parents[2] / "examples/ApplyFeatures.scala",
    )
    (tmp_path / "query.sql").write_text(sf.export(WHOLE, "spark-sql"), encoding="utf-8")

    def run(*command):
        done = subprocess.run(
            command, cwd=tmp_path, env=os.environ | ENVIRONMENT, capture_output=True, text=True, check=False
        )
        assert done.returncode == 0, done.stderr[-3000:]

    run("java", "-XX:TieredStopAtLevel=1", "-cp", jars, "scala.tools.nsc.Main", "-usejavacp", "-d", "job.jar", example)
    settings = [part for name, value in SETTINGS.items() for part in ("--conf", f"{name}={value}")]
    submit = [
        "env",
        f"SPARK_HOME={jars.parents[1]}",
        jars.parents[1] / "bin/spark-submit",
        "--master",
        "local[1]",
        *settings,
    ]
    run(*submit, "--class", "ApplyFeatures", "job.jar", "query.sql", written(NEW), "out")
    assert_agrees(pq.read_table(tmp_path / "out"), WHOLE.transform(NEW), in_order=False)


def test_diff_takes_a_spark_table_by_key(spark):
    frame = careless(spark, input=NEW).sql(sf.export(WHOLE, "spark-sql"))
    assert sf.diff(frame, WHOLE.transform(NEW), "id").same
    with pytest.raises(sf.DataError, match="no order"):
        sf.diff(frame, NEW)
