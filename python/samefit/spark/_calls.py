"""What `Recipe` and `Fitted` call for a table on Spark."""

from __future__ import annotations

from typing import Any

from samefit import _native
from samefit._errors import DataError
from samefit._given import Given, functions_of, refuse_unknown
from samefit._reports import Run
from samefit.spark import Files, _fit, _transform
from samefit.spark._passes import Staging
from samefit.spark._rows import FrameRows
from samefit.spark._tasks import Limits, Product, Purpose, Transforming


class Call:
    def __init__(self, data: Any, threads: int | None, memory: int | str | None, given: Given) -> None:
        refuse_unknown(given)
        self._data, self._limits, self._given = data, Limits(threads, memory, functions_of(given)), given
        self._training: Staging | None = None
        # A mistake in them shows now, not on an executor.
        self._limits.native()

    def check(self, recipe: _native.Recipe) -> tuple[str, str]:
        staging = Staging(self._data, self._given, recipe, None, self._limits)
        return recipe.check(_native.Table.from_arrow(staging.rows.like), staging.given, _native.Limits())

    def fit(self, recipe: _native.Recipe, *, for_training: bool = False) -> _native.Fitted:
        """With `for_training`, the same rows are transformed next, as the fit's own."""
        if for_training:
            recipe.require_any_order()
        self._training = Staging(self._data, self._given, recipe, None, self._limits)
        return _fit.fit(recipe, self._training, self._limits)

    def transform(self, fitted: _native.Fitted, vector: str | None) -> Any:
        fitted, asked, staging = self._ask(fitted, vector, keeps_rejects=False)
        return _transform.frame(fitted, asked, staging.rows, vector)

    def run(self, fitted: _native.Fitted, vector: str | None) -> Run:
        return _transform.run(*self._ask(fitted, vector, keeps_rejects=True), vector)

    def _ask(
        self, fitted: _native.Fitted, vector: str | None, keeps_rejects: bool
    ) -> tuple[_native.Fitted, Transforming, Staging]:
        staging = self._training or Staging(self._data, self._given, fitted.recipe(), fitted, self._limits)
        purpose: Purpose = "training" if self._training else "in_sample" if self._given.get("in_sample") else "new"
        rows = staging.run((fitted, purpose == "training"))
        if purpose != "in_sample":
            fitted = _fit.prepare(fitted, rows, purpose == "training", self._limits)
        product: Product = "columns" if vector is None else "vector"
        return (
            fitted,
            Transforming(fitted.to_json(), rows.names, product, purpose, keeps_rejects, self._limits),
            staging,
        )

    def inverse(self, fitted: _native.Fitted) -> tuple[Any, list[str]]:
        """The table turned back, and what doesn't come back."""
        if isinstance(self._data, Files):
            raise DataError("`inverse_transform` takes a DataFrame. Read the files with `spark.read`.")
        rows = FrameRows(self._data)
        asked = Transforming(fitted.to_json(), rows.names, "columns", "inverse", False, self._limits)
        return _transform.frame(fitted, asked, rows, None), asked.share(rows.like, fitted).notes()


def inverse_target(fitted: _native.Fitted, predicted: Any) -> Any:
    names = [fitted.recipe().target() or ""]
    asked = Transforming(fitted.to_json(), names, "columns", "predictions", False, Limits())
    return _transform.column(fitted, asked, predicted)
