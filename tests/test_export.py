"""Exported SQL, in DuckDB. The contract suite has every step, and tests/spark the other dialect."""

import datetime as dt
import json
import re

import duckdb
import pyarrow as pa
import pytest
from contract import table
from exports import CORNERS, ODD, assert_agrees, events, export, on_duckdb

import samefit as sf

TRAIN = table(300)


def fit(*steps, data=TRAIN, tables=None, **settings):
    return sf.Recipe.from_dict({**settings, "steps": list(steps)}).fit(data, tables=tables)


def query(fitted, **options):
    return sf.export(fitted, "duckdb-sql", **options)


@pytest.mark.parametrize("corner", CORNERS, ids=lambda corner: corner.name)
def test_corners_agree(corner):
    fitted = corner.fitted()
    sql = export(fitted, "duckdb-sql", corner.arguments)
    got = on_duckdb(sql, corner.rows, corner.arguments.get("tables"))
    assert_agrees(got, fitted.transform(corner.rows, **corner.arguments))
    assert len(on_duckdb(sql, corner.rows.slice(0, 0), corner.arguments.get("tables"))) == 0


@pytest.mark.parametrize("to", ["spark-sql", "duckdb-sql", "unity-catalog"])
def test_nothing_is_left_for_a_template_to_fill_in(to):
    for name in ODD:
        sql = sf.export(CORNERS[0].fitted(), to, '"{}"'.format(name.replace('"', '""')))
        assert not re.search(r"\$\{|\{[{%#]", sql)


def test_a_table_may_have_any_name():
    fitted = fit(sf.scale("age"))
    for name in ODD:
        sql = query(fitted, from_table='temp.main."{}"'.format(name.replace('"', '""')))
        assert len(on_duckdb(sql, TRAIN.slice(0, 1), {name: TRAIN})) == len(TRAIN)


def test_the_text_grows_as_the_recipe_does():
    short, long = (len(query(fit(*[sf.derive(age="if(age > 1, age - age / 9, age * age)")] * n))) for n in (10, 100))
    assert long < 11 * short


def test_an_invalid_value_raises_even_if_nothing_reads_its_column():
    sql = query(fit(sf.log("amount"), sf.one_hot("plan", unseen="error")))
    rows = TRAIN.slice(0, 2)
    with pytest.raises(duckdb.Error, match=r"step 1 \(log\): `amount` has values that are 0 or less.*such as -3"):
        on_duckdb(f"SELECT count(*) FROM ({sql})", rows.set_column(1, "amount", [[1.0, -3.0]]))
    with pytest.raises(duckdb.Error, match=r"step 2 \(one_hot\).*such as gold"):
        on_duckdb(f"SELECT id FROM ({sql})", rows.set_column(5, "plan", [["free", "gold"]]))


def test_rows_in_quarantine_are_left_out_and_have_a_query_of_their_own():
    window = sf.window(by="plan", order_by=["id"], features={"total": {"sum": "change"}})
    steps = [sf.filter("age > 9"), sf.log("change"), window, sf.require("total < 50")]
    fitted = sf.Recipe.from_dict({"invalid": "quarantine", "steps": steps}).fit(TRAIN)
    run = fitted.run(TRAIN)
    assert len(set(run.rejects["reason"].to_pylist())) == 2
    assert_agrees(on_duckdb(query(fitted), TRAIN), run.output)
    assert_agrees(on_duckdb(query(fitted, rejects=True), TRAIN), run.rejects, in_order=False)


def test_a_table_may_lack_the_label_and_have_other_columns():
    fitted = fit(sf.impute(), sf.ordinal("plan"), target="plan")
    rows = TRAIN.drop_columns("plan").append_column("extra", TRAIN["unit"])
    assert_agrees(on_duckdb(query(fitted, without="plan", keep="extra"), rows), fitted.transform(rows))


@pytest.mark.parametrize(
    ("name", "values"),
    [("age", [1.5]), ("city", [True]), ("ts", [dt.datetime(2024, 1, 1, tzinfo=dt.timezone.utc)]), ("active", [2])],
)
def test_a_column_of_another_type_raises(name, values):
    sql = query(fit(sf.ordinal(["age", "city", "ts", "active"])))
    with pytest.raises(duckdb.Error, match=f"`{name}` must be"):
        on_duckdb(sql, TRAIN.slice(0, 1).drop_columns(name).append_column(name, [values]))


def test_history_is_not_forgotten_quietly():
    rows = events()
    fitted = fit(sf.window(by="who", order_by="id", features={"total": {"sum": "x"}}), data=rows)
    with pytest.raises(duckdb.Error, match="--no-history"):
        on_duckdb(query(fitted), rows.slice(9))
    assert_agrees(
        on_duckdb(query(fitted, history=False), rows.slice(9)), fitted.transform(rows.slice(9), history=False)
    )


def test_a_join_never_multiplies_rows_and_a_gap_has_a_limit():
    fees = pa.table({"plan": ["free", "paid"], "fee": [0, 9]})
    sql = query(fit(sf.join("fees", by="plan"), tables={"fees": fees}), tables={"fees": "prices"})
    with pytest.raises(duckdb.Error, match="more than one row.*paid"):
        on_duckdb(sql, TRAIN, {"prices": fees.take([0, 1, 1])})
    fitted = fit(sf.complete(by=[], time="t", every=1, limit=5), data=pa.table({"t": [0, 2]}))
    with pytest.raises(duckdb.Error, match="over 5 rows"):
        on_duckdb(query(fitted), pa.table({"t": [0, 7]}))


def test_text_that_duckdb_would_get_wrong_raises():
    rows = pa.table({"s": ["ΟΔΟΣ"], "t": ["2024-03-09 10:00:00 Asia/Tokyo"]})
    for expression, words in [("lower(s)", "case of some letters"), ("timestamp(t)", "names its zone")]:
        with pytest.raises(duckdb.Error, match=words):
            on_duckdb(query(fit(sf.derive(v=expression), data=rows, timezone="UTC")), rows)


@pytest.mark.parametrize(
    ("step", "options", "words"),
    [
        (sf.derive(v="regexp_replace(city, 'a*', '-')"), {}, r"step 1 \(derive\): `v` needs .* matches empty text"),
        (sf.filter("city rlike r'\\ba'"), {}, r"step 1 \(filter\).*boundary"),
        (
            sf.window(by=[], order_by="amount", features={"n": {"count": "id", "span": 2}}),
            {},
            r"\(window\): `n`.*float",
        ),
        (sf.fill("age", by=[], order_by="id"), {"to": "unity-catalog"}, r"step 1 \(fill\).*other rows"),
        (sf.scale("age"), {"to": "duckdb"}, "spark-sql, duckdb-sql, unity-catalog"),
        (sf.scale("age"), {"without": "age"}, "The feature `age`"),
        (sf.scale("age"), {"without": "aeg"}, "Did you mean `age`"),
        (sf.scale("age"), {"keep": "age"}, "`keep`"),
        (sf.scale("age"), {"rejects": True}, "no rejects"),
        (sf.scale("age"), {"tables": {"t": "u"}}, "No step joins"),
        (sf.scale("age"), {"from_table": "a..b"}, "isn't a name"),
    ],
)
def test_refusals_say_what_and_where(step, options, words):
    with pytest.raises(sf.RecipeError, match=words):
        sf.export(fit(step), **{"to": "duckdb-sql", **options})


def test_inputs_that_duckdb_would_mix_up_are_refused():
    with pytest.raises(sf.RecipeError, match="`a` and `A` differ only in case"):
        query(fit(sf.scale(), data=pa.table({"a": [1, 2], "A": [3, 4]})))


def test_the_command_writes_what_the_function_gives(samefit, tmp_path):
    fitted = fit(sf.impute())
    fitted.save(tmp_path / "fitted.json")
    arguments, sql = (
        ["export", "fitted.json", "--to", "spark-sql", "--from", "a.b"],
        sf.export(fitted, "spark-sql", "a.b"),
    )
    assert samefit(*arguments).stdout == sql == sf.export(tmp_path / "fitted.json", "spark-sql", "a.b")
    assert json.loads(samefit(*arguments, "--json").stdout) == {"sql": sql}
    samefit(*arguments, "-o", "query.sql")
    assert (tmp_path / "query.sql").read_text(encoding="utf-8") == sql
    samefit(*arguments, "-o", "fitted.json", code=2)
