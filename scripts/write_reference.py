"""Writes the JSON Schema, the step reference and the steps' Python functions from the types of the steps.

Run it after changing a step.
"""

import json
import subprocess
import sys
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from samefit import _native, _shorthand

ROOT = Path(__file__).parent.parent
Schema = dict[str, Any]

INTRODUCTION = """\
# Steps

<!-- Written by scripts/write_reference.py from the steps' source. -->

`columns` is a name, a list of names or a [selector](recipes.md#choosing-columns); left out, it is every column that
the step suits. Any step takes [`invalid`](recipes.md#missing-and-invalid-values). In Python, each step is a function
of the same name with the same options.
"""


FUNCTIONS = '''\
"""A function for each step. They only assemble what a recipe's YAML would hold: defaults and rules are the core's."""

# Written by scripts/write_reference.py from the steps' source.

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from samefit._shorthand import Columns, Invalid, Step, given, {by_hand}

__all__ = {names}
'''
POSITIONAL = ["function", "table", "columns"]
SCALARS = {"string": "str", "integer": "int", "number": "float", "boolean": "bool"}


def forms(schema: Schema) -> Iterator[Schema]:
    """The alternatives that a schema allows, however they nest."""
    nested = [form for key in ("anyOf", "oneOf", "allOf") for form in schema.get(key, [])]
    yield schema
    for form in nested:
        yield from forms(form)


def describe(schema: Schema) -> str:
    return " ".join(schema.get("description", "").split("\n\nExample: ")[0].split())


def example(step: Schema) -> str:
    """The YAML of the options with which a step's doc comment ends."""
    return step.get("description", "").partition("\n\nExample: ")[2].strip("`")


def is_columns(option: Schema) -> bool:
    return any("except" in form.get("properties", {}) for form in forms(option))


def named_options(step: Schema) -> Schema:
    return next((form for form in forms(step) if "properties" in form and "except" not in form["properties"]), {})


def choices(option: Schema) -> str:
    listed = []
    for form in forms(option):
        meaning = f" ({describe(form).rstrip('.')})" if "const" in form and describe(form) else ""
        listed += [f"`{word}`{meaning}" for word in form.get("enum", [form.get("const")]) if word is not None]
    return f"One of: {', '.join(listed)}." if listed else ""


def section(name: str, step: Schema) -> str:
    lines = [f"## `{name}`", "", describe(step), ""]
    lines += ["```yaml", f"- {name}: {example(step)}", "```", ""] if example(step) else []
    form = named_options(step)
    options = {key: option for key, option in form.get("properties", {}).items() if key != "invalid"}
    if options:
        lines += ["| Option | Meaning |", "|---|---|"]
        for key, option in options.items():
            required = "Required." if key in form.get("required", []) else ""
            is_shared = describe(option).startswith("A name, a list of names, or a selector.")
            parts = [required, "The columns." if is_shared else f"{describe(option)} {choices(option)}".strip()]
            lines.append("| `{}` | {} |".format(key, " ".join(filter(None, parts)).replace("|", "\\|")))
        lines.append("")
    return "\n".join(lines)


def annotation(option: Schema) -> str:
    words, types = [], []
    for form in forms(option):
        if listed := [word for word in form.get("enum", [form.get("const")]) if word is not None]:
            words += listed
            continue
        if not form.keys() - {"description"}:
            return "Any"
        kinds = form.get("type", [])
        for kind in [kinds] if isinstance(kinds, str) else kinds:
            if kind == "array":
                item = form.get("items")
                inner = annotation(item) if isinstance(item, dict) else "Any"
                types.append(f"Sequence[{inner}{' | None' * ('null' in str(item))}]")
            else:
                types.append("Mapping[str, Any]" if kind == "object" else SCALARS.get(kind))
    return " | ".join(dict.fromkeys(filter(None, [words and f"Literal{words}", *types]))) or "Any"


def function(name: str, step: Schema) -> str:
    form = named_options(step)
    options = form.get("properties", {})

    def parameter(key: str) -> str:
        is_required = key in form.get("required", [])
        if is_columns(options[key]):
            return f"{key}: Columns" + " = None" * (not is_required)
        kind = "Invalid" if key == "invalid" else annotation(options[key])
        return f"{key}: {kind}" + ("" if is_required else " | None" * (kind != "Any") + " = None")

    positional = [key for key in POSITIONAL if key in options]
    parameters = [*map(parameter, positional), "*", *(parameter(key) for key in options if key not in positional)]
    summary = textwrap.fill(describe(step), 108, subsequent_indent="    ")
    head = f"def {name}({', '.join(parameters)}) -> Step:"
    return f'{head}\n    """{summary}"""\n    return {{"{name}": given(**locals())}}\n'


def functions(steps: dict[str, Schema]) -> str:
    by_hand = [name for name in steps if hasattr(_shorthand, name)]
    code = FUNCTIONS.format(by_hand=", ".join(by_hand), names=sorted(steps))
    code += "".join(function(name, step) for name, step in steps.items() if name not in by_hand)
    for tidy in (["check", "--select", "I", "--fix-only", "--quiet"], ["format"]):
        ruff = [sys.executable, "-m", "ruff", *tidy, "--stdin-filename", "python/samefit/_steps.py"]
        code = subprocess.check_output(ruff, input=code, cwd=ROOT, encoding="utf-8")
    return code


def steps() -> dict[str, Schema]:
    named = json.loads(_native.recipe_schema())["properties"]["steps"]["items"]["properties"]
    return {name: step for name, step in named.items() if name != "invalid"}


def files() -> dict[Path, str]:
    return {
        ROOT / "docs/recipe.schema.json": json.dumps(json.loads(_native.recipe_schema()), indent=1) + "\n",
        ROOT / "docs/steps.md": "\n".join([INTRODUCTION, *(section(*named) for named in steps().items())]),
        ROOT / "python/samefit/_steps.py": functions(steps()),
    }


if __name__ == "__main__":
    for path, text in files().items():
        path.write_text(text, encoding="utf-8")
