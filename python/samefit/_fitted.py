from __future__ import annotations

import os
import warnings
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal

from samefit import _native
from samefit._arrays import to_array, to_floats, to_matrix
from samefit._errors import DataError, LossWarning
from samefit._frames import Frame, adapt, is_a, spark_call, to_pyarrow
from samefit._given import Given, adapt_given, functions_of
from samefit._reports import Explanation, Run

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from samefit._recipe import Recipe

Memory = int | str | None


class Fitted:
    """A recipe with all that it has learned. It never changes, and threads may share it.

    `data`, `threads`, `memory`, `history`, `tables` and `as_of` are as for `Recipe`.
    """

    def __init__(self, native: _native.Fitted) -> None:
        self._native = native

    @classmethod
    def from_json(cls, text: str) -> Fitted:
        return cls(_native.Fitted.from_json(text))

    def to_json(self) -> str:
        """The fitted file's text."""
        return self._native.to_json()

    def save(self, path: str | os.PathLike[str]) -> None:
        self._native.save(os.fspath(path))

    @property
    def recipe(self) -> Recipe:
        from samefit._recipe import Recipe

        return Recipe._of(self._native.recipe())

    @property
    def feature_names(self) -> list[str]:
        """The output's columns, less the target and those kept."""
        return self._native.feature_names()

    def explain(self) -> Explanation:
        return Explanation(*self._native.explain())

    def transform(
        self,
        data: Any,
        *,
        vector: str | None = None,
        threads: int | None = None,
        memory: Memory = None,
        **given: Unpack[Given],
    ) -> Any:
        """The prepared table: the same kind of frame, or a pyarrow.Table for a path.

        On Spark, `vector` names one Spark ML vector that takes the features' place.
        """
        if spark := spark_call(data, vector, threads, memory, given):
            return spark.transform(self._native, vector)
        frame, job, limits = self._open(data, threads, memory, given)
        return frame.run(job, limits, keeps_rejects=False).output

    def run(
        self,
        data: Any,
        *,
        vector: str | None = None,
        threads: int | None = None,
        memory: Memory = None,
        **given: Unpack[Given],
    ) -> Run:
        """Like `transform`, with the rejects and the summary too."""
        if spark := spark_call(data, vector, threads, memory, given):
            return spark.run(self._native, vector)
        frame, job, limits = self._open(data, threads, memory, given)
        return frame.run(job, limits, keeps_rejects=True)

    def to_numpy(
        self,
        data: Any,
        dtype: Any = "float64",
        *,
        target: bool = False,
        order: Literal["F", "C"] = "F",
        threads: int | None = None,
        memory: Memory = None,
        **given: Unpack[Given],
    ) -> Any:
        """The features in the order of `feature_names`, with NaN for missing. With `target`, `(X, y)`."""
        _, job, limits = self._open(data, threads, memory, given)
        features, label = to_matrix(job, limits, order, dtype, target)
        return (features, label) if target else features

    def to_sparse(
        self,
        data: Any,
        dtype: Any = "float64",
        *,
        target: bool = False,
        threads: int | None = None,
        memory: Memory = None,
        **given: Unpack[Given],
    ) -> Any:
        """Like `to_numpy`, as a SciPy CSR matrix."""
        _, job, limits = self._open(data, threads, memory, given)
        features, label = to_matrix(job, limits, "sparse", dtype, target)
        return (features, label) if target else features

    def transform_one(self, row: Mapping[str, Any], **given: Unpack[Given]) -> dict[str, Any] | None:
        """One row, with the numbers that a batch gives it. None if the recipe drops it.

        With `history` or `tables`, each call reads them anew. `Online` keeps them between calls.
        """
        if not given:
            return self._native.transform_one(row, None)
        if given.keys() - {"functions", "in_sample"}:
            return self._transform_as_table(_native.as_row(row), given)
        return self._native.transform_one(row, functions_of(given))

    def inverse_transform(self, data: Any, *, threads: int | None = None, memory: Memory = None) -> Any:
        """Undoes the steps, for whichever output columns `data` has. Other columns pass through.

        A `LossWarning` says what doesn't come back. A column whose step can't be undone stays as that step gave it.
        """
        if spark := spark_call(data, None, threads, memory, {}):
            output, losses = spark.inverse(self._native)
        else:
            frame, limits = adapt(data, self._native.recipe()), _native.Limits(threads, memory)
            job, losses = self._native.inverse_job(frame.data, limits, False)
            output = frame.run(job, limits, keeps_rejects=False).output
        if losses:
            warnings.warn("\n".join(losses), LossWarning, stacklevel=2)
        return output

    def calibrate(self, actual: Any, predicted: Any) -> Fitted:
        """A copy whose `inverse_target` applies Duan's smearing, so that totals predicted as logs aren't too low.

        `actual` and `predicted` are both as the model saw them, after the recipe's steps.
        """
        pair = to_floats("actual", actual).ravel(), to_floats("predicted", predicted).ravel()
        return Fitted(self._native.calibrate(*pair))

    @property
    def smearing(self) -> float | None:
        """The factor that `calibrate` found."""
        return self._native.smearing()

    def inverse_target(self, predicted: Any) -> Any:
        """A model's predictions in the target's own units, smeared if this is calibrated.

        They come back as a NumPy array, or a Spark column for a Spark column.
        """
        if is_a(predicted, "pyspark.sql", "Column") or is_a(predicted, "pyspark.sql.connect.column", "Column"):
            from samefit.spark._calls import inverse_target

            return inverse_target(self._native, predicted)
        values, limits = to_floats("predicted", predicted), _native.Limits()
        column = _native.Column.from_numbers(values.ravel())
        table = _native.Table.from_columns([self._native.recipe().target() or ""], [column], values.size)
        job, _ = self._native.inverse_job(table, limits, True)
        output, _, _ = job.run(limits, False)
        return to_array(*output.to_columns(limits)[0][1:]).reshape(values.shape)

    def _transform_as_table(self, row: Mapping[str, Any], given: Given) -> dict[str, Any] | None:
        recipe, limits = self._native.recipe(), _native.Limits(functions=functions_of(given))
        columns = [_native.Column.from_objects(name, [value], recipe) for name, value in row.items()]
        job = self._native.job(
            _native.Table.from_columns(list(row), columns, 1), adapt_given(given, recipe), limits, True
        )
        if not job.keeps_rows():
            raise DataError("This recipe gives other rows than it takes, so it needs `transform`.")
        rows: list[dict[str, Any]] = to_pyarrow(job.run(limits, False)[0]).to_pylist()
        return rows[0] if rows else None

    def _open(
        self, data: Any, threads: int | None, memory: Memory, given: Given
    ) -> tuple[Frame, _native.Job, _native.Limits]:
        frame, limits = adapt(data, self._native.recipe()), _native.Limits(threads, memory, functions_of(given))
        adapted, in_sample = adapt_given(given, self._native.recipe()), bool(given.get("in_sample"))
        return frame, self._native.job(frame.data, adapted, limits, in_sample), limits

    def __reduce__(self) -> tuple[Any, ...]:
        return Fitted.from_json, (self.to_json(),)

    def __repr__(self) -> str:
        return f"<samefit.Fitted with {len(self.feature_names)} features>"


def load(path: str | os.PathLike[str], *, store: str | os.PathLike[str] | None = None) -> Fitted:
    """Opens a fitted file, or `name@version` in a store."""
    return Fitted(_native.Fitted.load(within(store, path)))


def within(store: str | os.PathLike[str] | None, name: str | os.PathLike[str]) -> str:
    return os.fspath(name) if store is None else f"{os.fspath(store)}/{os.fspath(name)}"
