"""What `Recipe` and `Fitted` call for a table on Spark."""

from __future__ import annotations

from typing import Any

from samefit import _native
from samefit._given import Given, adapt_given
from samefit._reports import Run
from samefit.spark import _fit, _transform
from samefit.spark._rows import Rows, rows_of
from samefit.spark._tasks import Limits


class Call:
    def __init__(self, data: Any, threads: int | None, memory: int | str | None, given: Given) -> None:
        self._data, self._limits, self._given = data, Limits(threads, memory), given
        self._training: Rows | None = None
        # A mistake in them shows now, not on an executor.
        self._limits.native()

    def check(self, recipe: _native.Recipe) -> tuple[str, str]:
        like = _native.Table.from_arrow(rows_of(self._data, recipe, None, self._limits).like)
        return recipe.check(like, adapt_given(self._given, recipe), _native.Limits())

    def fit(self, recipe: _native.Recipe) -> _native.Fitted:
        self._training = rows_of(self._data, recipe, None, self._limits)
        return _fit.fit(recipe, self._training, self._limits)

    def run(self, fitted: _native.Fitted, vector: str | None, keeps_rejects: bool) -> Run:
        """After `fit`, the rows are the fit's own."""
        rows = self._training or rows_of(self._data, fitted.recipe(), fitted, self._limits)
        training = self._training is not None
        return _transform.run(fitted, rows, self._limits, vector=vector, training=training, keeps_rejects=keeps_rejects)
