import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from inspection import DATA, gappy, kinds

import samefit as sf

RNG = np.random.default_rng(1)
X, MISSING = RNG.normal(100, 20, 5000), RNG.random(5000) < 0.2
TABLE = pa.table({"x": gappy(X, MISSING), "city": RNG.choice(["a", "b"], 5000)})
ZERO = sf.impute("x", strategy="constant", value=0)


def validated(*steps, table=TABLE):
    return sf.validate(sf.Recipe(*steps).fit(table), table)


def test_a_zero_fill_is_a_finding(samefit, tmp_path):
    pq.write_table(TABLE, tmp_path / "rows.parquet")
    sf.Recipe(ZERO).fit(TABLE).save(tmp_path / "fitted.json")
    report = json.loads(samefit("validate", "fitted.json", "rows.parquet", "--json", code=1).stdout)
    assert [(finding["column"], finding["kind"]) for finding in report["findings"]] == [("x", "fill")]
    (step,), known, filled = report["columns"][0]["steps"], X[~MISSING], np.where(MISSING, 0, X)
    expected = [filled.mean() / known.mean() - 1, filled.std() / known.std() - 1]
    assert [step["mean_change"], step["deviation_change"]] == pytest.approx(expected)
    assert step["filled"] == MISSING.sum()
    sf.Recipe(sf.impute("x"), sf.log("x"), sf.scale()).fit(TABLE).save(tmp_path / "fitted.json")
    assert "No findings" in samefit("validate", "fitted.json", "rows.parquet").stdout


@pytest.mark.parametrize(
    "steps",
    [
        [ZERO, sf.log("x", kind="log1p"), sf.scale()],
        [sf.log("x"), ZERO],
        [ZERO, sf.derive(z="x * 2"), sf.drop("x")],
        [ZERO, sf.rename(x="z"), sf.bin("z", count=4), sf.one_hot("z")],
    ],
)
def test_no_other_step_hides_a_bad_fill(steps):
    assert kinds(validated(*steps)) == {("x", "fill")}


def test_steps_that_are_meant_to_move_a_column():
    report = validated(sf.scale("x"), sf.impute("x"), sf.power("x"), sf.quantile("x"), sf.one_hot())
    assert report.findings == [] and report.columns["x"]["order_kept"]
    assert report.columns["x"]["before"]["numbers"]["mean"] == pytest.approx(X[~MISSING].mean())
    assert report.columns["city_a"]["type_changed"]


def test_new_gaps_infinities_and_order():
    table = pa.table({"x": [None, -1.0, 0.0, 2.0, 3.0], "z": [np.inf, 1, 2, 3, 4], "w": [1.0, 2, 3, 4, 5]})
    report = validated(sf.log("x", invalid="missing"), sf.log("w", base=0.5), table=table)
    assert kinds(report) == {("x", "newly_missing"), ("z", "infinite"), ("w", "order")}
    assert (report.columns["x"]["already_missing"], report.columns["x"]["newly_missing"]) == (1, 2)


def test_steps_that_read_other_rows_or_the_target():
    path, by = DATA / "weather.csv", {"by": "origin", "order_by": "time_hour"}
    steps = sf.filter("month < 3"), sf.fill("pressure", **by), sf.target_encode("origin")
    report = sf.validate(sf.Recipe(*steps, target="visib").fit(path), path)
    assert (report["rows_in"], report["rows_out"], report.findings) == (26_115, 4236, [])
    assert report.columns["pressure"]["steps"][0]["filled"] > 400
    means = sf.Recipe(sf.impute("temp"), sf.aggregate(by="origin", features={"t": {"mean": "temp"}}), sf.scale())
    assert sf.validate(means.fit(path), path)["rows_out"] == 3


def test_an_invalid_value_is_an_error_with_its_whole_count():
    rows = pa.table({"x": np.tile([1.0, -1.0], 200_000)})
    with pytest.raises(sf.InvalidValueError) as raised:
        sf.validate(sf.Recipe(sf.log("x")).fit(rows[:1]), rows)
    assert raised.value.count == 200_000


@pytest.mark.parametrize("step", [sf.cast(x="float"), sf.derive(z="cast(x as double)")])
def test_values_lost_in_parsing_are_a_finding(step):
    table = pa.table({"x": ["1.5", "2,5", "3", None]})
    (finding,) = sf.validate(sf.Recipe(step, invalid="missing").fit(table), table).findings
    assert finding["kind"] == "newly_missing"
    assert "1 value became missing" in finding["message"]


def test_a_batch_of_only_fills_or_of_no_rows_is_a_finding():
    blank = TABLE.set_column(0, "x", pa.nulls(5000, pa.float64()))
    assert kinds(sf.validate(sf.Recipe(sf.impute("x")).fit(TABLE), blank)) == {("x", "fill")}
    assert kinds(sf.validate(sf.Recipe(sf.drop_missing("x")).fit(TABLE), blank)) == {(None, "no_rows")}
