"""The manual's examples run, and its generated pages are current."""

import json
import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest
import yaml
from contract import CASES

import samefit as sf

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(r"(<!-- not run -->\n)?^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
SCHEMA = json.loads((ROOT / "docs/recipe.schema.json").read_text(encoding="utf-8"))


def examples(page):
    found = EXAMPLE.findall(page.read_text(encoding="utf-8"))
    return [(language, code) for skip, language, code in found if not skip and language in ("python", "sh", "yaml")]


def run_page(page, folder):
    """A YAML example that starts with `# NAME.yaml` is saved under that name for the examples after it."""
    for name in ("data", "examples"):
        (folder / name).symlink_to(ROOT / name)
    environment = {**os.environ, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    names = {"__name__": "__main__"}
    for language, code in examples(page):
        if language == "python":
            exec(code, names)
        elif language == "sh":
            # The wheel's command stands in for the one that cargo would build.
            script = code.replace("cargo run --release --", "samefit").replace("scripts/test", "true")
            subprocess.run(["bash", "-euo", "pipefail", "-c", script], env=environment, check=True)
        elif named := re.match(r"# (\S+\.yaml)\n", code):
            (folder / named[1]).write_text(code, encoding="utf-8")
        else:
            written = yaml.safe_load(code)
            recipe = {"steps": written} if isinstance(written, list) else {"steps": [], **written}
            sf.Recipe.from_dict(recipe)


@pytest.mark.parametrize("page", [p for p in PAGES if examples(p) and p.stem != "spark"], ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_page(page, tmp_path)


@pytest.mark.parametrize(
    "page", [*PAGES, ROOT / "ARCHITECTURE.md", ROOT / "CONTRIBUTING.md"], ids=lambda page: page.name
)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_reference_is_current():
    files = runpy.run_path(str(ROOT / "scripts/write_reference.py"))["files"]()
    stale = [path.name for path, text in files.items() if path.read_text(encoding="utf-8") != text]
    assert stale == [], "run `python scripts/write_reference.py`"


def test_the_chart_is_current():
    drawn = runpy.run_path(str(ROOT / "benchmarks/chart.py"))["chart"]()
    assert drawn == (ROOT / "docs/speed.svg").read_text(encoding="utf-8"), "run `python benchmarks/chart.py`"


def test_the_schema_takes_good_recipes_and_refuses_bad_ones():
    validator = jsonschema.Draft7Validator(SCHEMA)
    written = [yaml.safe_load(path.read_text(encoding="utf-8")) for path in (ROOT / "examples").glob("*.yaml")]
    for recipe in [*written, *({**case.settings, "steps": case.steps} for case in CASES)]:
        validator.validate(json.loads(json.dumps(recipe)))
    for step in [{"scael": {}}, {"scale": {"methd": "robust"}}, {"scale": {"method": "robsut"}}, {"hash": {}}]:
        assert not validator.is_valid({"steps": [step]}), step
