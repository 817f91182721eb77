import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml
from inspection import DATA, ODD_NAMES, TABLES, assert_runs_unedited, gappy, kinds

import samefit as sf

ROWS = 4000


def treatment(table, column, **options):
    """Each step that names the column, with its other options."""
    steps = (next(iter(step.items())) for step in sf.suggest(pa.table(table), **options)["recipe"]["steps"])
    named = ((name, given) for name, given in steps if column in given.get("columns", str(given)))
    return {name: {key: value for key, value in given.items() if key != "columns"} for name, given in named}


@pytest.mark.parametrize("name", TABLES)
def test_the_recipe_runs_unedited(name, samefit, tmp_path):
    assert assert_runs_unedited(samefit, tmp_path, DATA / name).size
    lines = (tmp_path / "recipe.yaml").read_text().splitlines()
    assert all(lines[at - 1].startswith("  #") for at, line in enumerate(lines) if line.startswith("  - "))


@pytest.mark.parametrize(
    ("rate", "expected"),
    [
        (0.02, {"drop_missing": {"when": "fit"}, "impute": {}, "scale": {}}),
        (0.1, {"impute": {"by": "group"}, "scale": {}}),
        (0.25, {"flag_missing": {}, "impute": {"by": "group"}, "scale": {}}),
        (0.5, {"flag_missing": {}, "impute": {}, "scale": {}}),
        (0.9, {"drop": {}}),
    ],
)
def test_gaps_by_their_share(rate, expected):
    rng = np.random.default_rng(1)
    group = rng.integers(0, 3, ROWS)
    x = gappy(rng.normal(3 * group), rng.random(ROWS) < rate)
    table = {"idle": rng.choice(["p", "q"], ROWS), "group": np.array(list("abc"))[group], "x": x}
    assert treatment(table, "x") == expected


def test_many_columns_with_few_gaps_leave_most_rows():
    rng = np.random.default_rng(2)
    table = pa.table({f"c{at}": gappy(rng.normal(size=500), rng.random(500) < 0.03) for at in range(300)})
    assert sf.suggest(table).recipe.fit_transform(table)[1].num_rows >= 475


def test_money_is_never_filled():
    rng = np.random.default_rng(3)
    missing = rng.random(ROWS) < 0.1
    table = pa.table({"OrderAmount": gappy(rng.normal(50, 5, ROWS), missing), "price": rng.normal(9, 1, ROWS)})
    summary = sf.suggest(table).recipe.run(table)[1].summary
    assert (summary.rows_rejected, summary.count("filled")) == (missing.sum(), 0)
    assert "impute" not in treatment(table, "price")


def test_a_time_series_is_filled_within_its_entity():
    options = treatment(sf.Recipe().fit_transform(DATA / "weather.csv")[1], "pressure")["fill"]
    assert (options["by"], options["order_by"]) == (["origin"], "time_hour")
    rng = np.random.default_rng(4)
    events = {
        "at": np.datetime64("2024-01-01", "s") + rng.permutation(ROWS) * 999,
        "shop": rng.choice(list("abc"), ROWS),
        "x": gappy(rng.normal(size=ROWS), rng.random(ROWS) < 0.1),
    }
    assert "fill" not in treatment(events, "x")


def test_logs_and_encoders_suit_the_values():
    rng = np.random.default_rng(5)
    skewed = rng.lognormal(3, 1, ROWS)
    table = {"a": skewed, "b": np.where(skewed < 5, 0, skewed), "c": skewed - 10}
    assert [treatment(table, name)["log"]["kind"] for name in table] == ["ln", "log1p", "signed"]
    table = {f"t{levels}": np.char.add("v", rng.integers(0, levels, ROWS).astype(str)) for levels in (5, 50, 500)}
    few, more, many = (treatment(table, name) for name in table)
    assert few["one_hot"] == {} and "min_count" in more["one_hot"] and "frequency" in many


def test_ids_constants_and_leaks():
    rng = np.random.default_rng(6)
    y, honest = rng.random(ROWS) < 0.05, rng.normal(size=ROWS)
    table = {"row": np.arange(ROWS), "user_id": rng.integers(0, 900, ROWS), "year": [2024] * ROWS, "y": y}
    table |= {"honest": honest + y, "score": honest + 9 * y, "left_on": gappy(honest, ~y)}
    suggestion = sf.suggest(pa.table(table), target="y")
    assert suggestion["recipe"]["keep"] == ["row", "user_id"] and treatment(table, "year") == {"drop": {}}
    assert kinds(suggestion) == {("score", "leak"), ("left_on", "leak")}
    assert "# `score` nearly gives away the target" in repr(suggestion)


def test_numbers_among_sentinels_and_infinities(samefit, tmp_path):
    cells = "".join(f"{'?' if at % 9 == 0 else at % 70},{'inf' if at == 3 else at / 7}\n" for at in range(300))
    (tmp_path / "rows.csv").write_text("x,z\n" + cells)
    assert assert_runs_unedited(samefit, tmp_path, "rows.csv").shape == (300, 2)


def test_odd_names_and_levels_stay_text(samefit, tmp_path):
    rng, table = np.random.default_rng(7), {}
    for name in [*ODD_NAMES, "long" * 400]:
        level = rng.integers(0, len(ODD_NAMES), 600)
        table[name] = np.array(ODD_NAMES)[level]
        table[f"{name}\n- drop: x"] = gappy(rng.normal(level), rng.random(600) < np.where(level == 1, 0.9, 0.05))
        table[f"{name} price"] = gappy(rng.lognormal(size=600), rng.random(600) < 0.01)
    pq.write_table(pa.table(table), tmp_path / "odd.parquet")
    assert assert_runs_unedited(samefit, tmp_path, "odd.parquet").size
    written = yaml.safe_load((tmp_path / "recipe.yaml").read_text(encoding="utf-8"))
    assert written == sf.suggest(pa.table(table))["recipe"]


def test_awkward_tables_get_a_recipe_that_runs(samefit, tmp_path):
    rng, rows = np.random.default_rng(3), np.arange(ROWS)
    table = {
        "y": gappy(rng.normal(size=ROWS), rows % 3 == 0),
        "unlabelled": gappy(rng.normal(size=ROWS), rows % 3 != 0),
        "account": (rows % 4).astype(np.uint64) * np.uint64(2**20) + np.uint64(2**63),
        "serial": rows.astype(np.uint64) % np.uint64(500) + np.uint64(2**63),
        "x": gappy(rng.normal(rows % 4), rng.random(ROWS) < 0.1),
        "typed": ["see note" if row == 7 else f"{row % 90}.5" for row in rows],
    }
    pq.write_table(pa.table(table), tmp_path / "rows.parquet")
    assert_runs_unedited(samefit, tmp_path, "rows.parquet", "--target", "y")
    assert sf.load(tmp_path / "fitted.json").feature_names == ["x", "typed"]
    assert sf.suggest(pa.table(table))["recipe"]["keep"] == ["account", "serial"]
    with pytest.raises(sf.DataError, match="`y` has no values"):
        sf.suggest(pa.table(table).filter(rows % 3 == 0), target="y")
