import json

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pytest
from inspection import DATA, TABLES, halves, kinds, load, signups

import samefit as sf

APP = {"column": "channel", "levels": ["app"]}
BASELINE = pl.from_arrow(signups(20_000, 1))
NEW = pl.from_arrow(signups(5000, 2))


@pytest.fixture(scope="module")
def saved():
    return sf.profile(BASELINE)


def where(condition, name, value):
    return NEW.with_columns(pl.when(condition).then(value).otherwise(name).alias(name))


def test_a_broken_channel_is_named(samefit, tmp_path):
    for name, table in [
        ("old", signups(20_000, 1)),
        ("new", signups(5000, 2, broken=True)),
        ("same", signups(5000, 2)),
    ]:
        pyarrow.csv.write_csv(table, tmp_path / f"{name}.csv")
    samefit("profile", "old.csv", "-o", "old.json")
    reports = [json.loads(samefit("drift", old, "new.csv", "--json", code=1).stdout) for old in ("old.csv", "old.json")]
    assert reports[0] == reports[1]
    assert [(found["column"], found["kind"], found["segment"]) for found in reports[0]["findings"]] == [
        ("phone", "missing", APP)
    ]
    assert "`channel` is 'app'" in samefit("drift", "old.json", "new.csv", code=1).stdout
    samefit("drift", "old.json", "same.csv")
    samefit("drift", "old.json", "new.csv", "--max-missing", "0.5")
    assert "from 0 to 1" in samefit("drift", "old.json", "new.csv", "--max-missing", "5", code=2).stderr


@pytest.mark.parametrize(("rows", "columns"), [(150, None), (150_000, ["channel", "phone"])])
def test_in_a_small_batch_or_among_copies_of_a_row(rows, columns):
    old, new = (pl.from_arrow(table) for table in (signups(max(rows, 5000), 1), signups(rows, 2, broken=True)))
    (finding,) = sf.drift(old.select(columns or pl.all()), new.select(columns or pl.all())).findings
    assert finding["segment"] == APP


@pytest.mark.parametrize("name", TABLES)
def test_random_halves_give_no_finding(name):
    table = load(DATA / name)
    for seed in range(1 if table.num_rows > 100_000 else 20 if table.num_rows < 5000 else 3):
        assert sf.drift(*halves(table, seed)).findings == []


def test_small_batches_raise_no_false_alarm():
    old, new = halves(load(DATA / "weather.csv"), 1)
    baseline, sizes = sf.profile(old), [1, 3, 10, 30, 100] * 20
    batches = (new.slice(100 * at, size) for at, size in enumerate(sizes))
    assert [found for batch in batches for found in sf.drift(baseline, batch).findings] == []


def test_psi_is_the_usual_index(saved):
    new = NEW.with_columns(pl.col("age") + 5)
    report, edges = sf.drift(saved, new), saved.columns["age"]["bins"]["cut"]["edges"]
    p, q = (np.bincount(np.digitize(table["age"], edges)) / len(table) for table in (BASELINE, new))
    assert report.columns["age"]["psi"] == pytest.approx(((p - q) * np.log(p / q)).sum(), abs=0.005)
    assert kinds(report) == {("age", "distribution")} and "segment" not in report.findings[0]
    assert sf.drift(saved, new, max_psi=0.5).findings == []


def test_each_kind_of_change(saved):
    app, few = pl.col("channel") == "app", pl.col("id") % 20 == 0
    changes = {
        ("age", "distribution"): (where(app, "age", pl.col("age") * 0.6 + 4), APP),
        ("age", "range"): (where(app & few, "age", 400), APP),
        ("region", "unseen"): (where(app & few, "region", pl.lit("X")), APP),
        ("age", "missing"): (where(few, "age", None), None),
        ("age", "type"): (NEW.cast({"age": pl.String}), None),
        ("age", "absent"): (NEW.drop("age"), None),
        (None, "no_rows"): (NEW.clear(), None),
    }
    for expected, (table, segment) in changes.items():
        report = sf.drift(saved, table)
        assert (kinds(report), report.findings[0].get("segment")) == ({expected}, segment)
    assert sf.drift(saved, changes["region", "unseen"][0]).columns["region"]["unseen_levels"] == ["X"]
    assert sf.drift(saved, NEW.cast({"age": pl.Int32}).with_columns(extra=1)).findings == []


def test_a_new_level_or_two_old_ones_can_be_the_cause(saved):
    kiosk = pl.col("id") % 5 == 0
    new = where(kiosk, "channel", pl.lit("kiosk")).with_columns(phone=pl.when(~kiosk).then("phone"))
    causes = {found["column"]: found.get("segment") for found in sf.drift(saved, new).findings}
    assert causes["phone"] == {"column": "channel", "levels": ["kiosk"]}
    (finding,) = sf.drift(saved, where(pl.col("region").is_in(["N", "S"]), "age", None)).findings
    assert sorted(finding["segment"]["levels"]) == ["N", "S"]


def test_the_trend_and_a_change_within_one_segment(saved):
    late = pl.col("at") >= np.datetime64("2024-03-15", "ms")
    report = sf.drift(saved, where(late, "age", None), time="at")
    assert "since 2024-03-15" in report.findings[0]["message"]
    assert dict(report["time"]["missing"])["age"] == [0] * 18 + [1] * 10
    slight = where((pl.col("channel") == "partner") & (pl.col("id") % 8 == 0), "age", None)
    assert sf.drift(saved, slight).findings == []
    assert sf.drift(saved, slight, by="channel").findings[0]["segment"]["levels"] == ["partner"]


def test_a_batch_is_read_as_the_baseline_was(samefit, tmp_path):
    (tmp_path / "old.csv").write_text("code,x\n" + "A1,1\n17,?\n18,2\n" * 50)
    (tmp_path / "new.csv").write_text("code,x\n17,?\n18,2\n")
    samefit("profile", "old.csv", "--missing", "?", "-o", "old.json")
    columns = json.loads(samefit("drift", "old.json", "new.csv", "--json").stdout)["columns"]
    assert [column["type"] for column in columns] == [["text", "text"], ["integer", "integer"]]


def test_times_move_on_even_as_text_or_numbers():
    old, new = (
        rows.select(day=pl.col("at").dt.strftime("%F"), week=pl.col("at").dt.week()) for rows in (BASELINE, NEW)
    )
    assert sf.drift(old, new, time="week").findings == []


def test_a_segment_that_grew_is_the_cause():
    old, new = (
        rows.select(
            channel=pl.when(is_app).then(pl.lit("app")).otherwise(pl.lit("web")), age=pl.when(~is_app).then("age")
        )
        for rows, is_app in [(BASELINE, pl.col("id") % 20 < 1), (NEW, pl.col("id") % 20 < 8)]
    )
    finding = sf.drift(old, new).findings[-1]
    assert finding["segment"] == APP and "5.0% of the baseline" in finding["message"]


def test_a_table_with_infinities_is_like_itself():
    table = pa.table({"x": np.where(np.arange(5000) % 10 == 0, np.inf, np.random.default_rng(0).normal(size=5000))})
    assert sf.drift(table, table).findings == []


def test_a_fitted_file_is_no_baseline(samefit, tmp_path):
    sf.Recipe(sf.impute()).fit(DATA / "penguins.csv").save(tmp_path / "fitted.json")
    assert "is a fitted file" in samefit("drift", "fitted.json", DATA / "penguins.csv", code=2).stderr
