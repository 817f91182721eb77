"""What a call that runs a recipe takes beside its input."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypedDict

from samefit import _native
from samefit._errors import DataError, RecipeError
from samefit._frames import adapt


class Beside(TypedDict, total=False):
    history: Any
    """The rows that came before the input's, as any table or a path; or False if there are none."""
    tables: Mapping[str, Any] | None
    """The tables that steps join, by name."""
    as_of: Any
    """The time that `aggregate` and `complete` are as of: a date, a datetime, text or a number."""


class Given(Beside, total=False):
    functions: Mapping[str, Callable[[Any], Any]] | None
    """The functions that `call` steps name."""
    in_sample: bool
    """Transforms the very rows of the fit, although `target_encode` then gives each its own label."""


class Adapted(NamedTuple):
    """As the core takes it."""

    history: _native.Table | str | None
    no_history: bool
    tables: list[tuple[str, _native.Table | str]]
    as_of: str | None


def functions_of(given: Given) -> dict[str, Any] | None:
    functions = given.get("functions")
    if functions is None:
        return None
    if not isinstance(functions, Mapping) or not all(isinstance(n, str) and callable(f) for n, f in functions.items()):
        raise RecipeError('`functions` gives each function under its name, as in `functions={"score": score}`.')
    return dict(functions)


def refuse_unknown(given: Given) -> None:
    if unknown := given.keys() - Given.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")


def adapt_given(given: Given, recipe: _native.Recipe) -> Adapted:
    refuse_unknown(given)
    history, tables, as_of = given.get("history"), given.get("tables"), given.get("as_of")
    if not isinstance(tables, Mapping | None):
        raise DataError('`tables` gives each table under its name, as in `tables={"planes": frame}`.')
    return Adapted(
        history=None if history is None or history is False else adapt(history, recipe).data,
        no_history=history is False,
        tables=[(name, adapt(table, recipe).data) for name, table in (tables or {}).items()],
        as_of=None if as_of is None else str(as_of),
    )
