"""Every step keeps the same promises."""

import hashlib
import json
import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from contract import CASES, bits, exact, table
from exports import REFUSED, assert_agrees, export, on_duckdb

import samefit as sf
from samefit import _native

TRAIN, NEW = table(), table(1500, seed=1)
STEPS = json.loads(_native.recipe_schema())["properties"]["steps"]["items"]["properties"].keys() - {"invalid"}

every_case = pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
row_wise = pytest.mark.parametrize("case", [case for case in CASES if case.row_wise], ids=lambda case: case.name)


def fit(case, data=TRAIN, **limits):
    return case.recipe.fit(data, **case.arguments, **limits)


def split(data, seed):
    """The same rows in batches of any size, empty ones too."""
    cuts = [0, *np.sort(np.random.default_rng(seed).integers(0, len(data), 20)), len(data), len(data)]
    return pa.concat_tables(data.slice(start, end - start) for start, end in zip(cuts, cuts[1:], strict=False))


def test_every_step_has_a_case_and_a_function():
    assert {name for case in CASES for step in case.steps for name in step} >= STEPS
    assert set(sf.__all__) >= STEPS


@row_wise
def test_any_order_and_split_of_the_rows_gives_the_same_fit(case):
    expected = fit(case, threads=1).to_json()
    for seed in range(2):
        shuffled = TRAIN.take(np.random.default_rng(seed).permutation(len(TRAIN)))
        assert fit(case, split(shuffled, seed), threads=3).to_json() == expected


@every_case
def test_any_split_of_the_rows_gives_the_same_output(case):
    fitted = fit(case)
    whole, parts = (fitted.run(data, **case.arguments) for data in (NEW, split(NEW, 0)))
    assert bits(parts.output) == bits(whole.output)
    assert parts.summary == whole.summary
    assert whole.summary.rows_out == len(whole.output)


@every_case
def test_saving_and_loading_changes_nothing(case, tmp_path):
    fitted = fit(case)
    fitted.save(tmp_path / "fitted.json")
    expected = fitted.transform(NEW, **case.arguments)
    for copy in (sf.load(tmp_path / "fitted.json"), pickle.loads(pickle.dumps(fitted))):
        assert copy.to_json() == fitted.to_json()
        assert copy.explain() == fitted.explain()
        assert bits(copy.transform(NEW, **case.arguments)) == bits(expected)


@row_wise
def test_a_single_row_gets_what_the_batch_does(case):
    fitted, rows = fit(case), NEW.slice(0, 300)
    singly = [fitted.transform_one(row, **case.arguments) for row in rows.to_pylist()]
    batch = fitted.transform(rows, **case.arguments).to_pylist()
    assert [[(k, exact(v), type(v)) for k, v in row.items()] for row in singly if row is not None] == [
        [(k, exact(v), type(v)) for k, v in row.items()] for row in batch
    ]


@every_case
def test_a_request_gets_what_the_batch_does_or_the_file_is_refused(case, tmp_path):
    fitted, rows = fit(case), NEW.slice(0, 300)
    given, aggregates = {"history": False, **case.arguments}, any("aggregate" in step for step in case.steps)
    try:
        online = sf.Online(fitted, tmp_path, **given | ({"history": rows} if aggregates else {}))
    except sf.RecipeError as error:
        assert not case.row_wise and "can't be served" in str(error)
        return
    batch = fitted.transform(rows, **given).to_pylist()
    answers = online.transform([{"city": row["city"]} for row in batch] if aggregates else rows.to_pylist())
    assert [[(k, exact(v)) for k, v in row.items()] for row in answers if row is not None] == [
        [(k, exact(v)) for k, v in row.items()] for row in batch
    ]


@row_wise
def test_no_rows_give_the_same_types(case):
    fitted = fit(case)
    empty = fitted.transform(NEW.slice(0, 0), **case.arguments)
    assert len(empty) == 0
    assert empty.schema == fitted.transform(NEW, **case.arguments).schema


@row_wise
def test_polars_and_pandas_get_what_arrow_does(case):
    fitted = fit(case)
    expected = fitted.transform(NEW, **case.arguments)
    assert fit(case, pl.from_arrow(TRAIN)).to_json() == fitted.to_json()
    assert bits(fitted.transform(pl.from_arrow(NEW), **case.arguments).to_arrow()) == bits(expected)

    # pandas has one missing value for floats, and widens integers that have gaps.
    out = fitted.transform(NEW.to_pandas(), **case.arguments)
    got = pa.Table.from_pandas(out, preserve_index=False).cast(expected.schema)
    assert pl.from_arrow(got).fill_nan(None).equals(pl.from_arrow(expected).fill_nan(None))


@row_wise
@pytest.mark.filterwarnings("ignore::samefit.LossWarning")
def test_an_inverse_that_claims_to_lose_nothing_undoes_its_step(case):
    fitted = fit(case)
    out = fitted.transform(TRAIN.append_column("row", [range(len(TRAIN))]), in_sample=True, **case.arguments)
    back, columns = fitted.inverse_transform(out), fitted.explain()["columns"]
    assert len(back) == len(out)
    whole = {c["inverse"]["column"] for c in columns if c["inverse"] and not c["inverse"]["losses"]}
    for name in whole & set(TRAIN.column_names):
        assert name in back.column_names
        if any("cast" in step for step in case.steps):
            continue
        expected = TRAIN[name].take(out["row"]).to_pylist()
        # Only a value that a step was told to blank, or that is missing in one of its ways, may not come back.
        may_blank = "'missing'" in repr(case.steps) or "'order': [" in repr(case.steps)
        for got, value in zip(back[name].to_pylist(), expected, strict=True):
            if got is None or got != got:
                assert may_blank or str(value).strip() in ("None", "nan", "")
            else:
                assert got == (pytest.approx(value, rel=1e-9, abs=1e-9) if isinstance(got, float) else value)


@every_case
def test_duckdb_gets_the_same_from_the_exported_query(case):
    fitted = fit(case)
    if case.name in REFUSED:
        with pytest.raises(sf.RecipeError, match=rf"step \d \({case.name.split()[0]}\).*{REFUSED[case.name]}"):
            sf.export(fitted, "duckdb-sql")
        return
    got = on_duckdb(export(fitted, "duckdb-sql", case.arguments), NEW, case.arguments.get("tables"))
    assert_agrees(got, fitted.transform(NEW, **case.arguments))


def digest():
    """One hash of every case's fitted file and output."""
    results = [(fitted := fit(case), fitted.transform(NEW, **case.arguments)) for case in CASES]
    return hashlib.sha256(repr([(fitted.to_json(), bits(out)) for fitted, out in results]).encode()).hexdigest()


def test_vector_instructions_change_no_bit():
    plain = subprocess.run(
        [sys.executable, "-c", "import test_contract; print(test_contract.digest())"],
        env={**os.environ, "SAMEFIT_SIMD": "off"},
        cwd=Path(__file__).parent,
        capture_output=True,
        text=True,
        check=True,
    )
    assert plain.stdout.strip() == digest()
