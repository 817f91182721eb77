"""Reports are the same on Spark."""

import pyarrow as pa
import pytest
import sessions
from inspection import DATA, TABLES, load, signups

import samefit as sf


@pytest.mark.parametrize("name", TABLES)
def test_profiles_are_identical(spark, name):
    table = load(DATA / name)
    options = {"by": "origin", "time": "time_hour"} if "origin" in table.column_names else {}
    expected = sf.profile(DATA / name, **options).to_json()
    assert sf.profile(sessions.skewed(sessions.to_spark(spark, table), 5), **options).to_json() == expected
    files = sf.spark.files(spark, sessions.written(table, row_group_size=table.num_rows // 3))
    assert sf.profile(files, **options).to_json() == expected


def test_the_other_reports(spark):
    old, new = (
        table.set_column(1, "at", table["at"].cast(pa.timestamp("us")))
        for table in (signups(3000, 1), signups(3000, 2, broken=True))
    )
    frame = sessions.to_spark(spark, new).repartition(3)
    steps = sf.fill("phone", by="region", order_by="id"), sf.impute("age"), sf.log("age")
    fitted, baseline = sf.Recipe(*steps).fit(new), sf.profile(old)
    assert sf.suggest(frame, "device") == sf.suggest(new, "device")
    assert sf.validate(fitted, frame) == sf.validate(fitted, new)
    assert sf.compare(frame, "age", metric="sum(age)") == sf.compare(new, "age", metric="sum(age)")
    assert sf.drift(baseline, sf.spark.files(spark, sessions.written(new))) == sf.drift(old, new)


def test_no_rows_and_errors(spark):
    table = pa.table({"x": [1.0, -1.0]})
    frame = sessions.to_spark(spark, table)
    assert sf.profile(frame.limit(0)) == sf.profile(table[:0])
    with pytest.raises(sf.InvalidValueError, match="`x`"):
        sf.validate(sf.Recipe(sf.log("x")).fit(table[:1]), frame)
