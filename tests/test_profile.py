import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from inspection import DATA, ODD_NAMES, TABLES, assert_agrees_with_scipy, gappy, kinds, load, signups

import samefit as sf

STORED = Path(__file__).parent / "stored" / "profile-1.json"


@pytest.mark.parametrize("name", TABLES)
def test_real_tables_agree_with_scipy(name):
    table, profile = load(DATA / name), sf.profile(DATA / name)
    assert_agrees_with_scipy(profile, table)
    assert [column["missing"] for column in profile["columns"]] == [column.null_count for column in table]


def test_awkward_numbers_agree_with_scipy():
    rng, rows = np.random.default_rng(1), 60_000
    table = pa.table(
        {
            "rising": np.arange(rows) * 0.37,
            "tail": rng.pareto(1.1, rows),
            "mostly_zero": np.where(rng.random(rows) < 0.9, 0, rng.normal(size=rows)),
            "infinite": rng.choice([np.inf, -np.inf, np.nan, *range(-3, 40)], rows) + rng.random(rows),
            "tiny": rng.exponential(1e-100, rows),
            "wide": rng.integers(-(2**40), 2**50, rows),
        }
    )
    profile = sf.profile(table)
    assert_agrees_with_scipy(profile, table)
    # With no room to hold values, quantiles are searched for.
    assert sf.profile(table, memory="1kB") == profile
    assert profile.columns["mostly_zero"]["levels"] == [[0, (table["mostly_zero"].to_numpy() == 0).sum()]]


def test_extreme_numbers_do_not_overflow():
    largest = np.finfo(float).max
    found = sf.profile(pa.table({"x": [-largest, largest, largest], "y": [0, 5e-324, 1e-323]}))
    assert found.columns["x"]["numbers"]["skewness"] == pytest.approx(-(0.5**0.5))
    assert [sum(column["numbers"]["histogram"]["counts"]) for column in found["columns"]] == [3, 3]


def test_each_kind_of_gap_is_counted_apart():
    x, text = [None, np.nan, np.nan, np.inf, -7.0, 1.0], [None, "", "  ", " ", "?", "a"]
    columns = sf.profile(pa.table({"x": x, "text": text}), read={"missing": [-7, "?"]}).columns
    keys = ["missing", "null", "nan", "empty", "marked", "infinite"]
    assert [[column[key] for key in keys] for column in columns.values()] == [[4, 1, 2, 0, 1, 1], [5, 1, 0, 3, 1, 0]]


def test_sentinels():
    rng = np.random.default_rng(2)
    odd = rng.random(2000) < 0.05
    table = {
        "days": np.where(odd, -1, rng.integers(0, 400, 2000)),
        "gain": np.where(odd, 99999, rng.integers(0, 9000, 2000)),
        "job": np.where(odd, "Unknown", rng.choice(["?", "cook", "none"], 2000)),
        "change": rng.integers(-1, 2, 2000),
        "percent": rng.integers(0, 100, 2000),
    }
    found = {name: [v for v, _ in column["sentinels"]] for name, column in sf.profile(pa.table(table)).columns.items()}
    assert found == {"days": [-1], "gain": [99999], "job": ["?", "Unknown"], "change": [], "percent": []}


def test_what_gaps_depend_on():
    rng, rows = np.random.default_rng(3), 5000
    region, age, both = rng.choice(list("NESW"), rows), rng.uniform(20, 80, rows), rng.random(rows) < 0.1
    masks = {
        "by_region": rng.random(rows) < np.where(region == "W", 0.4, 0.05),
        "by_age": rng.random(rows) < np.where(age > 60, 0.3, 0.05),
        "left": both,
        "right": both,
    }
    masks |= {f"random{at}": rng.random(rows) < 0.2 for at in range(40)}
    table = {"region": region, "age": age} | {name: gappy(rng.random(rows), mask) for name, mask in masks.items()}
    profile = sf.profile(pa.table(table), by="region")
    gaps = {name: profile.columns[name]["gap"] for name in masks}
    assert {name: gap["predictors"][0]["column"] for name, gap in gaps.items() if gap["verdict"] != "looks_random"} == {
        "by_region": "region",
        "by_age": "age",
    }
    assert gaps["by_region"]["predictors"][0]["rate"] == pytest.approx(masks["by_region"][region == "W"].mean(), 0.01)
    assert profile["together"] == [{"columns": ["left", "right"], "overlap": 1}]
    assert profile["by"]["missing"]["by_age"] == [masks["by_age"][region == level].sum() for level in "ENSW"]
    for phrase in ["looks random", "depends on `region`", "No test can rule out"]:
        assert phrase in repr(profile)


def test_gaps_over_time_even_if_it_is_text():
    weather = pd.read_csv(DATA / "weather.csv")
    expected = weather["wind_gust"].isna().groupby(weather["time_hour"].str[:7]).sum()
    for data in (weather, DATA / "weather.csv"):
        found = sf.profile(data, time="time_hour")["time"]
        assert dict(zip(found["labels"], found["missing"]["wind_gust"], strict=True)) == expected.to_dict()


def test_no_order_split_or_thread_count_changes_a_byte():
    rng, rows = np.random.default_rng(4), 300_000
    # Ids outgrow the census, and a tenth of the rows are copies of one.
    table = signups(rows, 1).append_column("x", [rng.lognormal(size=rows)])
    table = table.take(np.where(rng.random(rows) < 0.1, 7, np.arange(rows)))
    profile = sf.profile(table, by="region", time="at", threads=1)
    pieces = pa.Table.from_batches(table.sort_by("x").to_batches(7001))
    assert sf.profile(pieces, by="region", time="at", threads=3).to_json() == profile.to_json()
    ids = profile.columns["id"]
    assert ids["estimated"] and ids["distinct"] == pytest.approx(len(table["id"].unique()), rel=0.05)
    assert ids["levels"] == [[rows + 7, table["id"].to_pylist().count(rows + 7)]]


def test_a_saved_profile_is_small_and_holds_no_rows():
    table = signups(50_000, 1)
    text = sf.profile(table).to_json()
    assert len(text) < 20_000 and "+49" not in text


def test_the_stored_profile_opens():
    assert sf.drift(STORED, DATA / "penguins.csv").findings == []
    heavier = pl.read_csv(DATA / "penguins.csv", null_values="NA").with_columns(pl.col("body_mass_g") + 1000)
    assert kinds(sf.drift(STORED, heavier)) == {("body_mass_g", "distribution"), ("body_mass_g", "range")}


def test_a_damaged_or_newer_profile_is_refused(tmp_path):
    stored, path = json.loads(STORED.read_text()), tmp_path / "profile.json"
    changes = [({"samefit_profile": 2}, "newer"), ({"rows": 5}, "don't agree"), ({"columns": []}, "segments")]
    for text, message in [(STORED.read_text()[:900], "whole"), *((json.dumps(stored | c), m) for c, m in changes)]:
        path.write_text(text)
        with pytest.raises(sf.FileError, match=message):
            sf.drift(path, DATA / "penguins.csv")


AWKWARD = {
    "no rows": pa.table({"x": pa.array([], pa.float64()), "t": pa.array([], pa.string())}),
    "one row": pa.table({"x": [1.5], "t": ["a"]}),
    "all missing": pa.table({"x": pa.nulls(3, pa.float64()), "t": pa.nulls(3)}),
    "odd names": pa.table({name: [1.0, None, 3.0, 3.0] for name in ["x", *ODD_NAMES]}),
    "other types": pa.table(
        {
            "x": pa.array([2**64 - 1, 1, None], pa.uint64()),
            "list": [[1], None, []],
            "flag": [True, None, False],
            "day": pa.array([0, 2_000_000, None], pa.date32()),
            "long": ["é" * 500 + "a", "é" * 500 + "b", None],
            "coded": pa.array(["a", None, ""]).dictionary_encode(),
        }
    ),
}


@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_tables(name):
    table = AWKWARD[name]
    for column in table.column_names:
        profile = sf.profile(table, by=column)
        assert sum(profile["by"]["rows"]) == table.num_rows
        assert all(sum(gaps) == profile.columns[name]["missing"] for name, gaps in profile["by"]["missing"].items())
    assert all(c["missing"] + c["present"] == table.num_rows for c in profile["columns"])
    assert not {"\x1b", "\u2028"} & set(repr(profile))
    if table.num_rows:
        assert sf.drift(profile, table).findings == []
        assert sf.suggest(table).recipe.run(table)[1].summary.rows_in == table.num_rows
    assert sf.validate(sf.Recipe().fit(table), table)["rows_out"] == table.num_rows


def test_the_command(samefit, tmp_path):
    path = DATA / "penguins.csv"
    printed = json.loads(samefit("profile", path, "--by", "island", "--json", "-o", "saved.json").stdout)
    profile = sf.profile(path, by="island")
    assert printed == json.loads((tmp_path / "saved.json").read_text()) == pickle.loads(pickle.dumps(profile)).to_dict()
    assert samefit("profile", "-", "--by", "island", stdin=path.read_text()).stdout.strip() == repr(profile)
    assert "Did you mean `island`" in samefit("profile", path, "--by", "iland", code=2).stderr
    assert "no times" in samefit("profile", path, "--time", "island", code=2).stderr
    assert ".html" in samefit("profile", path, "-o", "report.pdf", code=2).stderr
    marked = json.loads(samefit("profile", path, "--missing", "2007", "--missing", "-1", "--json").stdout)
    assert marked["columns"][-1]["missing"] == 110


def test_a_report_never_replaces_its_input(samefit, tmp_path):
    path = tmp_path / "rows.json"
    path.write_text('{"x": 1}\n')
    samefit("profile", path, "-o", "rows.json", code=2)
    with pytest.raises(sf.FileError):
        sf.profile(path).save(path)
    samefit("drift", path, path)
    assert path.read_text() == '{"x": 1}\n'
