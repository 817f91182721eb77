"""Looks at tables. `data` is a pandas, Polars, Arrow, DuckDB or Spark table, `sf.spark.files`, or a path.

`read` is as in a recipe, such as `{"missing": ["?"]}`. `threads` and `memory` never change a result.
"""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from samefit import _native
from samefit._fitted import Fitted, Memory, load
from samefit._frames import adapt, is_on_spark
from samefit._given import Given, adapt_given, functions_of, refuse_unknown
from samefit._recipe import Recipe
from samefit._reports import Report

if TYPE_CHECKING:
    from typing_extensions import Unpack

Read = Mapping[str, Any] | None


class Inspection(Report):
    """Prints as the command does, and shows as a page in a notebook."""

    def __init__(self, rendered: tuple[str, str, str], *inputs: Any) -> None:
        super().__init__(*rendered[:2])
        self._rendered = rendered
        self._inputs = [os.fspath(data) for data in inputs if isinstance(data, (str, os.PathLike))]

    @property
    def findings(self) -> list[dict[str, Any]]:
        """Each has a `kind`, a `column` and a `message`, and perhaps the `segment` that explains it."""
        findings: list[dict[str, Any]] = self["findings"]
        return findings

    @property
    def columns(self) -> dict[str, dict[str, Any]]:
        """The figures of each column that the report covers."""
        return {column["name"]: column for column in self.to_dict().get("columns", [])}

    def to_json(self) -> str:
        return self._record

    def to_html(self) -> str:
        """One page that needs no network."""
        return self._rendered[2]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the page for `.html`, JSON for `.json`, or the text for `.txt` and `.yaml`."""
        _native.save_report(os.fspath(path), self._rendered, self._inputs)

    def _repr_html_(self) -> str:
        """In a frame, so that the page and the notebook can't reach each other."""
        import html

        page, style = html.escape(self.to_html()), "width: 100%; height: 720px; border: 0; resize: vertical"
        return f'<iframe title="samefit report" sandbox="allow-scripts" style="{style}" srcdoc="{page}"></iframe>'


class Profile(Inspection):
    """Each column of a table. Saved as JSON, it is a baseline for `drift`."""


class Suggestion(Inspection):
    """Prints as a recipe in YAML, with the reason for each step."""

    @property
    def recipe(self) -> Recipe:
        return Recipe.from_dict(self["recipe"])


def profile(
    data: Any,
    *,
    by: str | None = None,
    time: str | None = None,
    read: Read = None,
    threads: int | None = None,
    memory: Memory = None,
) -> Profile:
    """Describes each column, and what its gaps depend on. `by` and `time` count gaps in each segment and period."""
    return Profile(_inspector(data, _reading(read), None, threads, memory).profile(by, time), data)


def suggest(
    data: Any, target: str | None = None, *, read: Read = None, threads: int | None = None, memory: Memory = None
) -> Suggestion:
    """A first recipe for the table, by rules of thumb."""
    return Suggestion(_inspector(data, _reading(read), None, threads, memory).suggest(target), data)


def compare(
    data: Any,
    column: str,
    *,
    metric: str | None = None,
    by: str | None = None,
    read: Read = None,
    threads: int | None = None,
    memory: Memory = None,
) -> Inspection:
    """Ways to fill `column`, with their effect on it and on a `metric` such as "sum(price * units)"."""
    return Inspection(_inspector(data, _reading(read), None, threads, memory).compare(column, metric, by), data)


def validate(
    fitted: Fitted | str | os.PathLike[str],
    data: Any,
    *,
    threads: int | None = None,
    memory: Memory = None,
    **given: Unpack[Given],
) -> Inspection:
    """Each column before and after a fitted recipe, which may be given by its path."""
    refuse_unknown(given)
    native = (fitted if isinstance(fitted, Fitted) else load(fitted))._native
    recipe, limits = native.recipe(), _native.Limits(threads, memory, functions_of(given))
    table: Any
    beside: Any
    if is_on_spark(data):
        from samefit.spark._inspect import before_and_staged

        table, beside = before_and_staged(data, native, threads, memory, given)
    else:
        table, beside = adapt(data, recipe).data, adapt_given(given, recipe)
    return Inspection(_native.Inspector(table, recipe, native, limits).validate(native, beside), fitted, data)


def drift(
    baseline: Any,
    data: Any,
    *,
    by: str | None = None,
    time: str | None = None,
    max_missing: float | None = None,
    max_psi: float | None = None,
    max_unseen: float | None = None,
    max_outside: float | None = None,
    alpha: float | None = None,
    read: Read = None,
    threads: int | None = None,
    memory: Memory = None,
) -> Inspection:
    """New rows against a `baseline`: a table, its `Profile`, or the path of a saved one.

    The thresholds and their defaults are those of `samefit drift --help`.
    """
    saved = _native.Baseline.load(os.fspath(baseline)) if isinstance(baseline, (str, os.PathLike)) else None
    if saved is None:
        is_profile = isinstance(baseline, Profile)
        made = baseline if is_profile else profile(baseline, by=by, read=read, threads=threads, memory=memory)
        saved = _native.Baseline(made.to_json())
    reader = saved.reader(None if read is None else _reading(read))
    inspector = _inspector(data, reader.recipe(), reader, threads, memory)
    limits = max_missing, max_psi, max_unseen, max_outside, alpha
    return Inspection(inspector.drift(saved, by, time, limits), baseline, data)


def _reading(read: Read) -> _native.Recipe:
    return Recipe(read=read)._native


def _inspector(
    data: Any, recipe: _native.Recipe, fitted: _native.Fitted | None, threads: int | None, memory: Memory
) -> _native.Inspector:
    limits = _native.Limits(threads, memory)
    if is_on_spark(data):
        from samefit.spark._inspect import on_spark

        return _native.Inspector(on_spark(data, recipe, fitted, threads, memory), recipe, fitted, limits)
    return _native.Inspector(adapt(data, recipe).data, recipe, fitted, limits)
