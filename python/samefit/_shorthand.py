"""The functions of the steps whose arguments aren't simply their options. The others' are generated, in `_steps`."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal

Step = dict[str, Any]
Names = str | Sequence[str]
Columns = Names | Mapping[str, Any] | None
"""A name, a list of names, or a selector. None means every column that the step suits."""
Invalid = Literal["error", "missing", "quarantine"]


def given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def select(columns: Columns, *more: str, extras: bool | None = None) -> Step:
    """Keeps only these columns, in this order, then the target and kept columns."""
    chosen = [columns, *more] if more else columns
    return {"select": chosen if extras is None else {"columns": chosen, "extras": extras}}


def drop(columns: Columns, *more: str) -> Step:
    """Removes columns."""
    return {"drop": [columns, *more] if more else columns}


def rename(names: Mapping[str, str] | None = None, /, **more: str) -> Step:
    """Renames columns, as `{old: new}`."""
    return {"rename": {**(names or {}), **more}}


def cast(types: Mapping[str, str] | None = None, /, *, invalid: Invalid | None = None, **more: str) -> Step:
    """Changes types, as `{column: type}`."""
    return {"cast": {**(types or {}), **more}, **given(invalid=invalid)}


def filter(where: str, *, when: Literal["always", "fit"] | None = None, invalid: Invalid | None = None) -> Step:
    """Keeps the rows for which a Spark SQL condition is true."""
    return {"filter": where if when is None else {"where": where, "when": when}, **given(invalid=invalid)}


def derive(expressions: Mapping[str, str] | None = None, /, *, invalid: Invalid | None = None, **more: str) -> Step:
    """Adds or replaces columns, as `{name: Spark SQL expression}`. Later entries see earlier ones."""
    return {"derive": {**(expressions or {}), **more}, **given(invalid=invalid)}


def require(
    where: str | None = None,
    *,
    present: Columns = None,
    when: Literal["always", "fit"] | None = None,
    invalid: Literal["error", "quarantine"] | None = None,
) -> Step:
    """A rule, as a Spark SQL condition, that every row must meet, or columns that must be `present`."""
    return {"require": given(**locals())}


def flag_missing(columns: Columns = None) -> Step:
    """Adds `<column>_missing`."""
    return {"flag_missing": given(columns=columns)}


def include(
    recipe: str | os.PathLike[str], params: Mapping[str, Any] | None = None, *, invalid: Invalid | None = None
) -> Step:
    """Puts another file's steps here, with `params` for each `${name}` in it."""
    return {"include": given(recipe=os.fspath(recipe), params=params, invalid=invalid)}
