"""Takes each library's tables, and gives the same kind back. No library is imported unless its table is given."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from typing import Any

from samefit import _native
from samefit._errors import DataError
from samefit._reports import Run, Summary


class Frame:
    """A table as the core takes it, and the way back."""

    def __init__(self, data: _native.Table | str, restore: Callable[[_native.Table], Any]) -> None:
        self.data = data
        self._restore = restore

    def run(self, job: _native.Job, limits: _native.Limits, keeps_rejects: bool) -> Run:
        output, rejects, summary = job.run(limits, keeps_rejects)
        return Run(self._restore(output), self._restore(rejects) if keeps_rejects else None, Summary(*summary))


def is_a(data: object, module: str, name: str) -> bool:
    return module in sys.modules and isinstance(data, getattr(sys.modules[module], name))


def adapt(data: Any, recipe: _native.Recipe) -> Frame:
    if isinstance(data, (str, os.PathLike)):
        return Frame(os.fspath(data), _to_pyarrow)
    if is_a(data, "pandas", "DataFrame"):
        from samefit._pandas import PandasFrame

        return PandasFrame(data, recipe)
    if is_a(data, "polars", "LazyFrame"):
        return Frame(_native.Table.from_arrow(data.collect()), lambda out: sys.modules["polars"].DataFrame(out).lazy())
    if is_a(data, "pyarrow.dataset", "Dataset"):
        data = data.to_table()
    if not hasattr(data, "__arrow_c_stream__") or is_a(data, "pandas", "Series") or is_a(data, "polars", "Series"):
        advice = " For one row, use `transform_one`." if isinstance(data, dict) else ""
        raise DataError(f"Expected a pandas, Polars, Arrow or DuckDB table, or a path, not {type(data).__name__}.{advice}")
    return Frame(_native.Table.from_arrow(data), _restorer(data))


def _restorer(data: object) -> Callable[[_native.Table], Any]:
    if is_a(data, "polars", "DataFrame"):
        return lambda out: sys.modules["polars"].DataFrame(out)
    if is_a(data, "duckdb", "DuckDBPyRelation"):
        return lambda out: sys.modules["duckdb"].from_arrow(out)
    if is_a(data, "pyarrow", "RecordBatch"):
        return _to_batch
    return _to_pyarrow


def _to_pyarrow(table: _native.Table) -> Any:
    try:
        import pyarrow
    except ImportError:
        raise DataError("This gives a pyarrow.Table. Install pyarrow, or pass a pandas or Polars frame.") from None
    return pyarrow.table(table)


def _to_batch(table: _native.Table) -> Any:
    whole = _to_pyarrow(table)
    return sys.modules["pyarrow"].record_batch([c.combine_chunks() for c in whole.columns], schema=whole.schema)
