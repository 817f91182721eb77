"""What a DataFrame's plan, types, errors and counts are."""

import datetime as dt
import re
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pytest
from contract import table
from pyspark.sql import functions as F
from sessions import rows, to_spark, written

import samefit as sf
from samefit import _native

DATA = table(600)


@pytest.fixture(scope="module")
def frame(spark):
    return to_spark(spark, DATA)


def plan(frame, capsys):
    frame.explain("formatted")
    return capsys.readouterr().out


@pytest.mark.portable
def test_the_scan_gets_the_filter_and_only_the_columns_needed(frame, capsys):
    recipe = sf.Recipe(
        sf.select(["amount", "plan", "day", "city"]),
        sf.filter("amount >= 10 and plan in ('free', 'paid') and day < '2024-10-01'"),
        sf.scale("amount"),
    )
    fitted, output = recipe.fit_transform(frame)
    shown = plan(output, capsys)
    pushed = re.search("PushedFilters: (.*)", shown)[1]
    for test in ["GreaterThanOrEqual(amount,10.0)", "In(plan, [free,paid])", "LessThan(day,2024-10-01)"]:
        assert test in pushed
    assert "ReadSchema: struct<amount:double,city:string,plan:string,day:date>" in shown
    # Spark's NaN is above 10, and samefit's is missing.
    assert fitted.to_json() == recipe.fit(DATA).to_json()
    assert rows(output) == rows(fitted.transform(DATA))


def test_only_the_columns_that_steps_read_go_to_python(frame, capsys):
    output = sf.Recipe(sf.log("amount")).fit(DATA).transform(frame)
    shown = plan(output.filter("plan = 'paid'").select("amount", "id"), capsys)
    assert re.findall(r"samefit\((.*?)\)", re.sub(r"#\d+", "", shown)) == ["c1"]
    assert "EqualTo(plan,paid)" in shown
    assert "ReadSchema: struct<id:bigint,amount:double,plan:string>" in shown
    assert "Python" not in plan(sf.Recipe(sf.rename(age="years")).fit(DATA).transform(frame), capsys)


@pytest.mark.parametrize(
    "condition",
    [
        "city <> 'Pune'",
        "city < 'Pune' and age > 30.5",
        "change = 0 or change > 5",
        "ts >= '2024-06-01 12:00:00' and active = true",
    ],
)
def test_a_pushed_filter_keeps_its_meaning(frame, condition):
    fitted = sf.Recipe(sf.filter(condition), read={"missing": {"city": ["Lyon"]}}).fit(DATA)
    assert rows(fitted.transform(frame)) == rows(fitted.transform(DATA))


def test_a_filter_that_leaves_nothing_is_not_an_empty_table(frame):
    with pytest.raises(sf.DataError, match="in the rows that earlier steps leave"):
        sf.Recipe(sf.filter("age > 1000"), sf.impute("amount")).fit(frame)
    with pytest.raises(sf.DataError, match="has no rows"):
        sf.Recipe(sf.impute("amount")).fit(frame.limit(0))


@pytest.mark.portable
def test_types_and_time_zones(spark):
    noon = dt.datetime(2024, 3, 31, 12, 30, 0, 1)
    data = pa.table(
        {
            "price": pa.array([Decimal("19.99"), None, Decimal("0.10")], pa.decimal128(10, 2)),
            "narrow": pa.array([0.1, 0.2, None], pa.float32()),
            "day": [dt.date(1969, 12, 31), noon.date(), None],
            "clock": pa.array([noon, None, noon.replace(hour=2)], pa.timestamp("us")),
            "instant": pa.array([noon, noon.replace(hour=23), None], pa.timestamp("us", "UTC")),
            "tags": pa.array([[("a", 1)], None, []], pa.map_(pa.string(), pa.int64())),
            "place": [{"lat": 1.5}, {"lat": None}, None],
            "a.b `c`": ["NY", "ny", None],
        }
    )
    recipe = sf.Recipe(
        sf.filter("narrow > 0.1 and instant > '2024-03-31 12:00:00Z'"),
        sf.derive(hour="hour(instant)", plain="hour(clock)", weekday="dayofweek(day)", copy="instant"),
        sf.impute(["price", "clock", "day"], strategy="mode"),
        sf.one_hot("a.b `c`"),
        timezone="Asia/Kolkata",
    )
    local, expected = recipe.fit_transform(data)
    assert len(expected) == 2
    spark.conf.set("spark.sql.session.timeZone", "Europe/Berlin")
    try:
        fitted, output = recipe.fit_transform(to_spark(spark, data))
        assert fitted.to_json() == local.to_json()
        assert rows(output) == rows(expected)
    finally:
        spark.conf.unset("spark.sql.session.timeZone")
    assert {field.name: field.metadata["comment"] for field in output.schema} == local.explain().formulas


@pytest.mark.portable
def test_run_gives_the_local_rejects_and_counts(frame):
    recipe = sf.Recipe(
        sf.filter("plan <> 'trial'"), sf.impute("age"), sf.log("change", invalid="quarantine"), sf.ordinal("city")
    )
    fitted = recipe.fit(table(seed=1))
    run, expected = fitted.run(frame), fitted.run(DATA)
    assert run.summary == expected.summary
    assert run.summary.rows_rejected > 0
    assert rows(run.rejects) == rows(expected.rejects)
    assert rows(run.output) == rows(expected.output)


@pytest.mark.portable
def test_the_way_back_is_the_local_one(spark):
    recipe = sf.Recipe(sf.log("amount"), sf.impute("age"), sf.one_hot("plan"), sf.ordinal("city"), sf.scale())
    fitted, output = recipe.fit_transform(DATA)
    with pytest.warns(sf.LossWarning) as warned:
        assert rows(fitted.inverse_transform(to_spark(spark, output))) == rows(fitted.inverse_transform(output))
    here, there = (str(warning.message) for warning in warned if warning.category is sf.LossWarning)
    assert here == there


@pytest.mark.portable
def test_predictions_go_back_to_the_targets_units(spark):
    frame = spark.sql("select * from values (0D), (2D), (null) as t(p)")
    amounts = sf.Recipe(sf.log("amount"), sf.scale("amount"), target="amount").fit(DATA).calibrate([1, 2], [0.5, 2.2])
    plans = sf.Recipe(sf.ordinal("plan"), target="plan").fit(DATA)
    got = frame.select(amounts.inverse_target(frame.p), plans.inverse_target(F.col("p"))).collect()
    assert [row.amount for row in got] == [*amounts.inverse_target([0, 2]), None]
    assert [row.plan for row in got] == ["free", "trial", None]


def test_target_encode_keeps_each_rows_label_from_it(spark, frame):
    recipe = sf.Recipe(sf.target_encode("city", folds_by="id"), sf.scale("city"), target="label")
    (fitted, output), (local, expected) = recipe.fit_transform(frame), recipe.fit_transform(DATA)
    assert fitted.to_json() == local.to_json()
    assert rows(output) == rows(expected)
    for source in (frame, sf.spark.files(spark, written(DATA))):
        with pytest.raises(sf.DataError, match="very rows of the fit"):
            fitted.transform(source)
    assert rows(fitted.transform(frame, in_sample=True)) == rows(local.transform(DATA, in_sample=True))
    with pytest.raises(sf.RecipeError, match="its own label"):
        sf.spark.Estimator(recipe).fit(frame)


def test_only_the_fits_own_rows_meet_a_filter_at_fit(frame):
    fitted, run = sf.Recipe(sf.filter("label = 1"), target="label").run(frame)
    assert run.output.count() == run.summary.rows_out == sum(DATA["label"].to_pylist())
    assert (run.rejects.count(), run.rejects.columns) == (0, [*DATA.column_names, "reason"])
    assert fitted.transform(frame.drop("label")).count() == len(DATA)


def test_mistakes_show_before_any_job(spark, frame):
    fitted, jobs = sf.Recipe(sf.scale("amount")).fit(DATA), spark.sparkContext.statusTracker().getJobIdsForGroup
    before = max(jobs())
    mistakes = {
        "Did you mean `amount`": lambda: sf.Recipe(sf.scale("amonut")).fit(frame),
        "`city` is text": lambda: sf.Recipe(sf.log("city")).check(frame),
        "no column `amount`": lambda: fitted.transform(frame.drop("amount")),
        "`amount` is text": lambda: fitted.run(frame.withColumn("amount", F.col("city"))),
        "two columns named `age`": lambda: fitted.transform(frame.select("*", "age")),
        "feature `city` is text": lambda: fitted.transform(frame, vector="features"),
        "rows to the driver": lambda: fitted.to_numpy(frame),
        "Spark ML column": lambda: fitted.transform(DATA, vector="features"),
        "`folds_by`": lambda: sf.Recipe(sf.target_encode("city"), target="label").fit_transform(frame),
        "functions=": lambda: sf.Recipe(sf.call("f", "age", outputs={"x": "float"}), sf.scale("x")).fit(frame),
        "Write a size": lambda: fitted.transform(frame, memory="lots"),
    }
    for message, mistake in mistakes.items():
        with pytest.raises(sf.Error, match=message):
            mistake()
    fitted.transform(frame)
    assert max(jobs()) == before


@pytest.mark.portable
def test_an_invalid_value_is_named(spark):
    frame, recipe = spark.range(-1, 9, 1, 2).selectExpr("id * 2.5D + 1 as x"), sf.Recipe(sf.log("x"))
    fitted = recipe.fit(pa.table({"x": [1.0]}))
    for call in (recipe.fit, fitted.run):
        with pytest.raises(sf.InvalidValueError) as caught:
            call(frame)
        error = caught.value
        assert (error.step, error.column, error.count, error.example) == ("log", "x", 1, "-1.5")
    with pytest.raises(Exception, match=r"InvalidValueError: step 1 \(log\): `x` has .* for example -1\.5"):
        fitted.transform(frame).collect()


def test_an_executors_error_keeps_its_kind(spark):
    fitted = sf.Recipe(sf.require("n % 2 = 0")).fit(pa.table({"n": [2]}))
    with pytest.raises(sf.DataError, match=r"0\.5") as caught:
        fitted.run(spark.sql("select 0.5D as n"))
    assert caught.value.column == "n"


def test_a_rule_holds_even_if_no_result_is_read(spark):
    fitted = sf.Recipe(sf.require("id < 5")).fit(pa.table({"id": [1]}))
    with pytest.raises(Exception, match=r"step 1 \(require\)"):
        fitted.transform(spark.range(9)).count()


def test_an_executor_with_another_version_says_what_to_install(frame, monkeypatch):
    monkeypatch.setattr(_native, "VERSION", "0.0.1")
    with pytest.raises(sf.Error, match=rf"an executor has {sf.__version__}\. Install `samefit==0\.0\.1`"):
        sf.Recipe(sf.scale("amount")).fit(frame)


def test_an_executor_without_samefit_says_what_to_install():
    from pyspark import cloudpickle

    from samefit.spark._ship import ship

    # With -S, Python has no packages but what unpickling a function takes.
    folder = Path(cloudpickle.__file__).parents[2]
    code = f"import pickle, sys; sys.path += [{str(folder)!r}]; sys.modules['samefit'] = None"
    code += "; pickle.load(sys.stdin.buffer)()"
    done = subprocess.run([sys.executable, "-Sc", code], input=cloudpickle.dumps(ship(sf.load)), capture_output=True)
    assert f"Install `samefit=={sf.__version__}`" in done.stderr.decode()


def test_importing_samefit_leaves_pyspark_alone():
    code = "import sys, samefit as sf; sf.spark.files; assert 'pyspark' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_manuals_examples_run(spark, tmp_path, monkeypatch):
    from test_docs import run_page

    monkeypatch.chdir(tmp_path)
    run_page(Path(__file__).parents[2] / "docs/spark.md", tmp_path)
