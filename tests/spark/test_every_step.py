"""The contract's cases give on Spark what they give locally."""

import pytest
from contract import CASES, OF_TABLES, table
from exports import REFUSED, assert_agrees, export
from sessions import careless, rows, to_arrow, to_spark

TRAIN, NEW = table(), table(400, seed=1)


@pytest.fixture(scope="module")
def frames(spark):
    return to_spark(spark, TRAIN).repartition(2).localCheckpoint(), to_spark(spark, NEW)


@pytest.mark.parametrize("case", [case for case in CASES if case.row_wise], ids=lambda case: case.name)
def test_the_fit_and_the_output_are_the_same(case, frames):
    local = case.recipe.fit(TRAIN, **case.arguments)
    fitted = case.recipe.fit(frames[0], **case.arguments)
    assert fitted.to_json() == local.to_json()
    assert rows(fitted.transform(frames[1], **case.arguments)) == rows(local.transform(NEW, **case.arguments))


@pytest.fixture(scope="module")
def session(spark):
    return careless(spark, input=NEW, **OF_TABLES["arguments"]["tables"])


@pytest.mark.parametrize("case", [case for case in CASES if case.name not in REFUSED], ids=lambda case: case.name)
def test_the_exported_query_gives_the_same(case, session):
    fitted = case.recipe.fit(TRAIN, **case.arguments)
    got = to_arrow(session.sql(export(fitted, "spark-sql", case.arguments)))
    assert_agrees(got, fitted.transform(NEW, **case.arguments), in_order=False)
