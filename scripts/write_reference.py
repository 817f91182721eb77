"""Writes docs/recipe.schema.json and docs/steps.md from the types of the steps. Run it after changing a step."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from samefit import _native

DOCS = Path(__file__).parent.parent / "docs"
Schema = dict[str, Any]

INTRODUCTION = """\
# Steps

<!-- Written by scripts/write_reference.py from the steps' source. -->

`columns` is a name, a list of names or a [selector](recipes.md#choosing-columns); left out, it is every column that
the step suits. Any step takes [`invalid`](recipes.md#missing-and-invalid-values). In Python, each step is a function
of the same name with the same options.
"""


def forms(schema: Schema) -> Iterator[Schema]:
    """The alternatives that a schema allows, however they nest."""
    nested = [form for key in ("anyOf", "oneOf", "allOf") for form in schema.get(key, [])]
    yield schema
    for form in nested:
        yield from forms(form)


def describe(schema: Schema) -> str:
    return " ".join(schema.get("description", "").split())


def choices(option: Schema) -> str:
    listed = []
    for form in forms(option):
        meaning = f" ({describe(form).rstrip('.')})" if "const" in form and describe(form) else ""
        listed += [f"`{word}`{meaning}" for word in form.get("enum", [form.get("const")]) if word is not None]
    return f"One of: {', '.join(listed)}." if listed else ""


def section(name: str, step: Schema) -> str:
    lines = [f"## `{name}`", "", describe(step), ""]
    form = next((form for form in forms(step) if "properties" in form and "except" not in form["properties"]), {})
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


def files() -> dict[Path, str]:
    schema = json.loads(_native.recipe_schema())
    steps = schema["properties"]["steps"]["items"]["properties"]
    sections = [section(name, step) for name, step in steps.items() if name != "invalid"]
    return {
        DOCS / "recipe.schema.json": json.dumps(schema, indent=1) + "\n",
        DOCS / "steps.md": "\n".join([INTRODUCTION, *sections]),
    }


if __name__ == "__main__":
    for path, text in files().items():
        path.write_text(text, encoding="utf-8")
