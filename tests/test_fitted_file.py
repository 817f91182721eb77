"""Fitted files open whole, or not at all."""

import json
from pathlib import Path

import pyarrow as pa
import pytest

import samefit as sf

FITTED = sf.Recipe(sf.impute(), sf.scale()).fit(pa.table({"x": [1.0, 2.5, None]}))


def test_reformatting_does_no_harm():
    compact = json.dumps(json.loads(FITTED.to_json()), separators=(",", ":"))
    assert sf.Fitted.from_json("\ufeff" + compact).to_json() == FITTED.to_json()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "isn't a whole"),
        ("[]", "no format version"),
        ("[" * 100_000, "isn't a whole"),
        ('{"steps": []}', "looks like a recipe"),
        (FITTED.to_json()[:-10], "isn't a whole"),
        (FITTED.to_json().replace("1.75", "1.76"), "changed since it was saved"),
        (FITTED.to_json().replace('"samefit": 1', '"samefit": 2'), "newer samefit"),
    ],
    ids=range(7),
)
def test_damage_is_refused(text, words):
    with pytest.raises(sf.FittedFileError, match=words):
        sf.Fitted.from_json(text)


@pytest.mark.parametrize(
    "folder", sorted(Path(__file__).with_name("stored").glob("format-*")), ids=lambda path: path.name
)
def test_files_of_every_released_format_give_what_they_gave(folder):
    out = sf.load(folder / "fitted.json").transform(folder / "input.csv", in_sample=True)
    assert json.loads(json.dumps(out.to_pydict(), default=str)) == json.loads((folder / "output.json").read_text())
