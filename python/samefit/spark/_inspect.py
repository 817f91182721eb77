"""A table on Spark, as the reports take it: each of their scans is a job."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from samefit import _native
from samefit._given import Given, functions_of
from samefit.spark import _fit
from samefit.spark._measures import measure
from samefit.spark._passes import Staging
from samefit.spark._rows import EVERY_ROW
from samefit.spark._tasks import Limits


@dataclass(frozen=True)
class _Scanning:
    state: bytes
    limits: Limits

    @cached_property
    def _scan(self) -> _native.Scan:
        return _native.Scan(self.state)

    def measure(self, rows: Any) -> _native.Scanned:
        return self._scan.run(_native.Table.from_arrow(rows), self.limits.native())


class OnSpark:
    """The rows that a staging has now."""

    def __init__(self, staging: Staging, limits: Limits) -> None:
        self._staging, self._rows, self._limits = staging, staging.rows, limits
        self.like = _native.Table.from_arrow(staging.rows.like)
        self.notes = staging.files.notes() if staging.files else []

    def scan(self, total: _native.Scanned, state: bytes, columns: list[int]) -> None:
        measure(total, _Scanning(state, self._limits), self._rows, columns, EVERY_ROW)

    def fit(self, recipe: _native.Recipe) -> _native.Fitted:
        return _fit.fit(recipe, self._staging, self._limits)


def on_spark(
    data: Any, recipe: _native.Recipe, fitted: _native.Fitted | None, threads: int | None, memory: int | str | None
) -> OnSpark:
    limits = Limits(threads, memory)
    return OnSpark(Staging(data, {}, recipe, fitted, limits), limits)


def before_and_staged(
    data: Any, fitted: _native.Fitted, threads: int | None, memory: int | str | None, given: Given
) -> tuple[OnSpark, OnSpark]:
    """The table, and the table once the fit's passes have run."""
    limits = Limits(threads, memory, functions_of(given))
    staging = Staging(data, given, fitted.recipe(), fitted, limits)
    before = OnSpark(staging, limits)
    staging.run((fitted, False))
    return before, OnSpark(staging, limits)
