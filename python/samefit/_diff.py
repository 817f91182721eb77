"""Finds where two tables, or two fitted recipes, differ."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from samefit import _native
from samefit._errors import DataError
from samefit._export import names
from samefit._fitted import Fitted, Memory
from samefit._frames import adapt, is_on_spark
from samefit._reports import Report


class Difference(Report):
    """How two tables or fitted recipes differ. In each pair of values, the first is `a`'s."""

    @property
    def same(self) -> bool:
        return bool(self["same"])


def diff(
    a: Any,
    b: Any,
    key: str | Iterable[str] = (),
    *,
    tolerance: float | None = None,
    show: int | None = None,
    threads: int | None = None,
    memory: Memory = None,
) -> Difference:
    """Compares two tables or two fitted recipes, or the paths of either.

    Rows go by position, or by the `key` columns. Two floats agree if they differ by no more than `tolerance` (1e-9)
    times the larger, or times 1. It gives `show` (10) examples. A Spark DataFrame is brought to the driver.
    """
    keys = names(key)

    def side(data: Any) -> _native.Fitted | _native.Table | str:
        if isinstance(data, Fitted):
            return data._native
        if is_on_spark(data):
            if not keys:
                raise DataError("A Spark table has no order, so its rows need a `key`.")
            data = data.toArrow() if hasattr(data, "toArrow") else data.toPandas()
        return adapt(data, _native.Recipe.from_json('{"steps": []}')).data

    return Difference(*_native.diff((side(a), side(b)), keys, tolerance, show, _native.Limits(threads, memory)))
