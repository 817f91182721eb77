"""Runs the small worked examples in cases/.

A case has `steps` (or a whole `recipe`), a table to `fit`, optionally another to `apply` and `tables` to join, and
then `expect` (values of some columns), `columns` (all names, in order) or `error` (words that the message holds).
A table is columns of values, or the text of a CSV file.
"""

from pathlib import Path

import pyarrow as pa
import pytest
import yaml

import samefit as sf

FILES = sorted(Path(__file__).with_name("cases").glob("*.yaml"))
CASES = [case for file in FILES for case in yaml.safe_load(file.read_text(encoding="utf-8"))]
KEYED = {"window", "fill", "complete", "aggregate", "join", "asof_join"}


def source(table, path):
    if isinstance(table, dict):
        return pa.table(table)
    path.write_bytes(table.encode())
    return path


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_case(case, tmp_path):
    recipe = case.get("recipe") or {"steps": case["steps"]}
    train = source(case["fit"], tmp_path / "fit.csv")
    new = source(case.get("apply", case["fit"]), tmp_path / "apply.csv")
    joined = {"tables": {name: pa.table(t) for name, t in case["tables"].items()}} if "tables" in case else {}

    def run():
        fitted = sf.Fitted.from_json(sf.Recipe.from_dict(recipe).fit(train, **joined).to_json())
        return fitted, fitted.transform(new, **joined)

    if "error" in case:
        with pytest.raises(sf.Error) as raised:
            run()
        assert [word for word in case["error"] if word not in str(raised.value)] == [], raised.value
        return

    fitted, out = run()
    assert out.column_names == case.get("columns", out.column_names)
    for name, want in case.get("expect", {}).items():
        close = [pytest.approx(x, rel=1e-12, abs=0 if x else 1e-12) if isinstance(x, float) else x for x in want]
        assert out[name].to_pylist() == close, name
    if isinstance(new, pa.Table) and not any(KEYED & step.keys() for step in recipe["steps"]):
        singly = [row for row in map(fitted.transform_one, new.to_pylist()) if row is not None]
        for name in case.get("expect", {}):
            assert [row[name] for row in singly] == out[name].to_pylist(), name
