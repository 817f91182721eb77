"""Takes each library's tables, and gives the same kind back. No library is imported unless its table is given."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from samefit import _native
from samefit._errors import DataError, RecipeError
from samefit._reports import Run, Summary

if TYPE_CHECKING:
    from samefit._given import Given
    from samefit.spark._calls import Call


class Frame:
    """A table as the core takes it, and the way back."""

    def __init__(
        self, data: _native.Table | str, restore: Callable[[_native.Table], Any], text_views: bool = False
    ) -> None:
        self.data = data
        self._restore = restore
        self._text_views = text_views

    def run(self, job: _native.Job, limits: _native.Limits, keeps_rejects: bool) -> Run:
        output, rejects, summary = job.run(limits, keeps_rejects, self._text_views)
        return Run(self._restore(output), self._restore(rejects) if keeps_rejects else None, Summary(*summary))


def is_a(data: object, module: str, name: str) -> bool:
    return module in sys.modules and isinstance(data, getattr(sys.modules[module], name))


def is_on_spark(data: object) -> bool:
    kinds = [("pyspark.sql", "DataFrame"), ("pyspark.sql.connect.dataframe", "DataFrame"), ("samefit.spark", "Files")]
    return any(is_a(data, *kind) for kind in kinds)


def spark_call(
    data: Any, vector: str | None, threads: int | None, memory: int | str | None, given: Given
) -> Call | None:
    """None for a table that isn't on Spark."""
    if is_on_spark(data):
        from samefit.spark._calls import Call

        return Call(data, threads, memory, given)
    if vector is not None:
        raise RecipeError("`vector` makes a Spark ML column. For any other table, use `to_numpy` or `to_sparse`.")
    return None


def adapt(data: Any, recipe: _native.Recipe) -> Frame:
    if is_on_spark(data):
        raise DataError(
            "This would bring a Spark table's rows to the driver. For a matrix on Spark, use "
            '`transform(frame, vector="features")`. If the table is small, pass `frame.toPandas()`.'
        )
    if isinstance(data, (str, os.PathLike)):
        return Frame(os.fspath(data), to_pyarrow)
    if is_a(data, "pandas", "DataFrame"):
        from samefit._pandas import PandasFrame

        return PandasFrame(data, recipe)
    if is_a(data, "polars", "LazyFrame") or is_a(data, "polars", "DataFrame"):
        return _adapt_polars(data)
    if is_a(data, "pyarrow.dataset", "Dataset"):
        data = data.to_table()
    if not hasattr(data, "__arrow_c_stream__") or is_a(data, "pandas", "Series") or is_a(data, "polars", "Series"):
        advice = " For one row, use `transform_one`." if isinstance(data, dict) else ""
        raise DataError(
            f"Expected a pandas, Polars, Arrow or DuckDB table, or a path, not {type(data).__name__}.{advice}"
        )
    return Frame(_native.Table.from_arrow(data), _restorer(data))


def _adapt_polars(data: Any) -> Frame:
    polars = sys.modules["polars"]
    is_lazy = isinstance(data, polars.LazyFrame)
    frame = data.collect() if is_lazy else data
    try:
        table = _native.Table.from_arrow(frame)
    except ValueError:
        # Polars exports these two types in forms that Arrow doesn't allow.
        table = _native.Table.from_arrow(frame.cast({polars.Null: polars.Float64, polars.Int128: polars.Int64}))
    return Frame(table, (lambda out: polars.DataFrame(out).lazy()) if is_lazy else polars.DataFrame, text_views=True)


def _restorer(data: object) -> Callable[[_native.Table], Any]:
    if is_a(data, "duckdb", "DuckDBPyRelation"):
        return lambda out: sys.modules["duckdb"].from_arrow(out)
    if is_a(data, "pyarrow", "RecordBatch"):
        return _to_batch
    return to_pyarrow


def to_pyarrow(table: _native.Table) -> Any:
    try:
        import pyarrow
    except ImportError:
        raise DataError("This gives a pyarrow.Table. Install pyarrow, or pass a pandas or Polars frame.") from None
    return pyarrow.table(table)


def _to_batch(table: _native.Table) -> Any:
    whole = to_pyarrow(table)
    return sys.modules["pyarrow"].record_batch([c.combine_chunks() for c in whole.columns], schema=whole.schema)
