"""The core's errors, as exceptions."""

from __future__ import annotations

import json
import warnings
from typing import Any


class Error(Exception):
    """Anything that samefit refuses. An attribute that doesn't apply is None."""

    step: str | None = None
    """The step's name."""
    position: int | None = None
    """The step's position in the recipe, from 1."""
    line: int | None = None
    """The step's line, in a recipe read from YAML."""
    column: str | None = None
    count: int | None = None
    """How many rows have the problem."""
    example: str | None = None
    others: tuple[Error, ...] = ()
    """Further problems found in the same check. The message holds them too."""


class RecipeError(Error, ValueError):
    """The recipe is wrong, in itself or for this table."""


class DataError(Error, ValueError):
    """The table can't be used: a column is absent, has another type, or has no values."""


class InvalidValueError(DataError):
    """Some values are ones that a step can't handle."""


class LateEventError(DataError):
    """An event is earlier than one that its entity already has."""


class StateError(Error):
    """The online state can't be reached, or isn't that of this fitted file."""


class FileError(Error):
    """A file can't be read or written."""


class FittedFileError(FileError):
    """The fitted file is damaged, or from a newer version."""


class FunctionError(Error):
    """The function of a `call` step failed. What it raised is the `__cause__`."""


class LossWarning(UserWarning):
    """Some of what `inverse_transform` gives isn't what went in, because a step lost it."""


class UnseenWarning(UserWarning):
    """A tenth or more of the rows have a level that the fit didn't see."""


def warn_of_unseen(message: str) -> None:
    warnings.warn(message, UnseenWarning, stacklevel=4)


class ImportNote(UserWarning):
    """An import left something out, or had to assume something."""


_KINDS: dict[str, type[Error]] = {
    "recipe": RecipeError,
    "data": DataError,
    "invalid": InvalidValueError,
    "late": LateEventError,
    "state": StateError,
    "file": FileError,
    "function": FunctionError,
    "fitted": FittedFileError,
}


def from_record(message: str, record: str) -> Error:
    return _build(message, json.loads(record))


def _build(message: str, record: dict[str, Any]) -> Error:
    error = _KINDS.get(record["kind"], Error)(message)
    error.position, error.step = record["step"] or (None, None)
    error.line, error.column, error.count, error.example = (record[k] for k in ("line", "column", "count", "example"))
    error.others = tuple(_build(other["message"], other) for other in record["others"])
    return error
