from __future__ import annotations

import json
import os
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Literal

from samefit import _native
from samefit._arrays import to_matrix
from samefit._errors import RecipeError
from samefit._fitted import Fitted, Memory
from samefit._frames import adapt, spark_call
from samefit._given import Given, adapt_given, functions_of
from samefit._reports import Explanation, Run
from samefit._shorthand import Invalid, Names, Step
from samefit._shorthand import given as without_none

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Recipe:
    """The steps that prepare a table.

    Where a method takes `data`, that is a pandas, Polars, Arrow, DuckDB or Spark table, or a path. `threads` and
    `memory` (bytes, or text such as "2GB") limit the work, and never change its result.

    Steps that read other rows take `history` (the earlier rows, or False if there are none), `tables` (those that are
    joined, by name) and `as_of` (the time that an aggregate is as of).
    """

    def __init__(
        self,
        *steps: Step,
        target: str | Mapping[str, Any] | None = None,
        keep: Names | None = None,
        timezone: str | None = None,
        invalid: Invalid | None = None,
        read: Mapping[str, Any] | None = None,
    ) -> None:
        settings = without_none(read=read, target=target, keep=keep, timezone=timezone, invalid=invalid)
        self._native = _parse({**settings, "steps": steps})

    @classmethod
    def _of(cls, native: _native.Recipe) -> Recipe:
        recipe = cls.__new__(cls)
        recipe._native = native
        return recipe

    @classmethod
    def from_dict(cls, recipe: Mapping[str, Any]) -> Recipe:
        return cls._of(_parse(recipe))

    @classmethod
    def from_yaml(cls, source: str | os.PathLike[str]) -> Recipe:
        """Reads a file or, given text of several lines, that text."""
        if isinstance(source, str) and "\n" in source:
            return cls._of(_native.Recipe.from_yaml(source))
        return cls._of(_native.Recipe.load(os.fspath(source)))

    def to_dict(self) -> dict[str, Any]:
        recipe: dict[str, Any] = json.loads(self._native.to_json())
        return recipe

    def to_yaml(self) -> str:
        return self._native.to_yaml()

    def check(self, data: Any, **given: Unpack[Given]) -> Explanation:
        """Checks names, types and step order without fitting, and says which columns would come out."""
        if spark := spark_call(data, None, None, None, given):
            return Explanation(*spark.check(self._native))
        table = adapt(data, self._native).data
        return Explanation(*self._native.check(table, adapt_given(given, self._native), _native.Limits()))

    def fit(self, data: Any, *, threads: int | None = None, memory: Memory = None, **given: Unpack[Given]) -> Fitted:
        if spark := spark_call(data, None, threads, memory, given):
            return Fitted(spark.fit(self._native))
        table, limits = adapt(data, self._native).data, _native.Limits(threads, memory, functions_of(given))
        return Fitted(self._native.fit(table, adapt_given(given, self._native), limits))

    def fit_transform(
        self,
        data: Any,
        *,
        output: Literal["frame", "numpy", "sparse"] = "frame",
        dtype: Any = "float64",
        vector: str | None = None,
        threads: int | None = None,
        memory: Memory = None,
        **given: Unpack[Given],
    ) -> tuple[Fitted, Any]:
        """Fits, and gives the training table: the same kind of frame or, for a matrix, `(X, y)`.

        `y` is None if the recipe has no target.
        """
        if output not in ("frame", "numpy", "sparse"):
            raise RecipeError(f'`output` is {output!r}. It can be "frame", "numpy" or "sparse".')
        if (spark := spark_call(data, vector, threads, memory, given)) and output == "frame":
            fitted = spark.fit(self._native, for_training=True)
            return Fitted(fitted), spark.transform(fitted, vector)
        frame, limits = adapt(data, self._native), _native.Limits(threads, memory, functions_of(given))
        fitted, job = self._native.fit_with_job(frame.data, adapt_given(given, self._native), limits, True)
        if output == "frame":
            return Fitted(fitted), frame.run(job, limits, keeps_rejects=False).output
        has_target = self.to_dict().get("target") is not None
        return Fitted(fitted), to_matrix(job, limits, "F" if output == "numpy" else output, dtype, has_target)

    def run(
        self,
        data: Any,
        *,
        vector: str | None = None,
        threads: int | None = None,
        memory: Memory = None,
        **given: Unpack[Given],
    ) -> tuple[Fitted, Run]:
        """Like `fit_transform`, with the rejects and the summary too."""
        if spark := spark_call(data, vector, threads, memory, given):
            fitted = spark.fit(self._native, for_training=True)
            return Fitted(fitted), spark.run(fitted, vector)
        frame, limits = adapt(data, self._native), _native.Limits(threads, memory, functions_of(given))
        fitted, job = self._native.fit_with_job(frame.data, adapt_given(given, self._native), limits, True)
        return Fitted(fitted), frame.run(job, limits, keeps_rejects=True)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Recipe) and self._native.to_json() == other._native.to_json()

    def __hash__(self) -> int:
        return hash(self._native.to_json())

    def __reduce__(self) -> tuple[Any, ...]:
        return Recipe.from_dict, (self.to_dict(),)

    def __repr__(self) -> str:
        return f"Recipe.from_dict({self.to_dict()!r})"


def _parse(recipe: Mapping[str, Any]) -> _native.Recipe:
    try:
        text = json.dumps(recipe, default=_plain, allow_nan=False)
    except (TypeError, ValueError, RecursionError) as error:
        raise RecipeError(f"A recipe holds finite numbers, text, lists and dicts: {error}") from None
    return _native.Recipe.from_json(text)


def _plain(value: Any) -> Any:
    """What JSON can hold of a date, a NumPy value, a pandas index and the like."""
    if hasattr(value, "isoformat"):
        return value.isoformat()
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, (set, frozenset)):
        return sorted(value)
    if isinstance(value, Iterable):
        return list(value)
    raise TypeError(f"found {type(value).__name__}")
