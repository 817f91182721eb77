"""pandas frames, with or without pyarrow. The index and the columns that no step touches never leave pandas."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np
import pandas as pd

from samefit import _native
from samefit._arrays import from_numbers, to_array
from samefit._errors import DataError
from samefit._frames import Frame
from samefit._reports import Run, Summary

_MASKED = (pd.arrays.IntegerArray, pd.arrays.FloatingArray, pd.arrays.BooleanArray)
_COPIES_ON_WRITE = not pd.__version__.startswith("2.")
_TEXT = pd.api.types.pandas_dtype("str" if _COPIES_ON_WRITE else object)
_ARROW_TEXT = getattr(_TEXT, "storage", None) == "pyarrow"


class PandasFrame(Frame):
    def __init__(self, frame: Any, recipe: _native.Recipe) -> None:
        if frame.columns.nlevels > 1:
            raise DataError("The frame's column names have several levels. Flatten them first.")
        self._frame = frame
        self._columns = [series for _, series in frame.items()]
        names = [str(name) for name in frame.columns]
        columns = [_to_column(name, series.array, recipe) for name, series in zip(names, self._columns, strict=True)]
        self.data = _native.Table.from_columns(names, columns, len(frame))

    def run(self, job: _native.Job, limits: _native.Limits, keeps_rejects: bool) -> Run:
        if not job.keeps_rows():
            tables = job.run(limits, keeps_rejects)
            output, rejects = (_from_table(table, limits) for table in tables[:2])
            return Run(output, rejects if keeps_rejects else None, Summary(*tables[2]))
        (made, reasons, summary), planned, positions = job.run_in_place(limits, keeps_rejects)
        kept, rejected = (None, []) if positions is None else (rows.view(np.int64) for rows in positions)
        index = self._frame.index if kept is None else self._frame.index.take(kept)
        exported = iter(made.to_columns(limits, _ARROW_TEXT))
        labels = {str(label): label for label in self._frame.columns}
        columns = {}
        for name, _, passed in planned:
            if passed is None:
                values = _from_column(*next(exported)[1:])
            elif kept is None and _COPIES_ON_WRITE:
                columns[labels.get(name, name)] = self._columns[passed]
                continue
            else:
                values = self._columns[passed].array
                values = values.copy() if kept is None else values.take(kept)
            # Without the type, pandas would guess a new one for objects.
            dtype = object if getattr(values.dtype, "numpy_dtype", None) == np.dtype(object) else None
            columns[labels.get(name, name)] = pd.Series(values, index, object, copy=False) if dtype else values
        output = pd.DataFrame(columns, index=index, copy=False)
        output.attrs[_native.FORMULA_KEY] = {name: formula for name, formula, _ in planned if formula is not None}
        rejects = None
        if keeps_rejects:
            [(name, *reason)] = reasons.to_columns(limits)
            rejects = self._frame.take(rejected).assign(**{name: _from_column(*reason)})
        return Run(output, rejects, Summary(*summary))


def _to_column(name: str, array: Any, recipe: _native.Recipe) -> _native.Column:
    dtype = array.dtype
    if isinstance(array, pd.arrays.ArrowExtensionArray):
        return _native.Column.from_arrow(array.__arrow_array__())
    if isinstance(dtype, pd.CategoricalDtype):
        # What `pd.cut` and `to_period` give are levels by their names.
        are_named = isinstance(dtype.categories, pd.IntervalIndex | pd.PeriodIndex)
        levels = _to_column(name, (dtype.categories.astype(str) if are_named else dtype.categories).array, recipe)
        return _native.Column.from_codes(from_numbers(array.codes, array.codes < 0), levels)
    if isinstance(array, _MASKED):
        return from_numbers(array.to_numpy(dtype.numpy_dtype, na_value=0), array.isna())
    if isinstance(array, pd.arrays.DatetimeArray):
        return _native.Column.from_times(from_numbers(array.asi8, array.isna()), array.unit, array.tz is not None)
    if dtype.kind in "biuf":
        return from_numbers(np.asarray(array))
    if isinstance(array, pd.arrays.NumpyExtensionArray):
        return _native.Column.from_objects(name, np.asarray(array).tolist(), recipe)
    return _native.Column.opaque(len(array))


def _from_table(table: _native.Table, limits: _native.Limits) -> Any:
    return pd.DataFrame(
        {name: _from_column(*column) for name, *column in table.to_columns(limits, _ARROW_TEXT)}, copy=False
    )


def _from_column(kind: str, values: Any, missing: Any) -> Any:
    """Integers and booleans are nullable whether or not one is missing, so that types never follow the values."""
    if kind == "text":
        if isinstance(values, list):
            return pd.array(values, dtype=_TEXT)
        return _TEXT.__from_arrow__(sys.modules["pyarrow"].chunked_array(values))
    if kind in ("integer", "boolean") and (values.dtype != np.int8 or missing is not None):
        masked = pd.arrays.BooleanArray if kind == "boolean" else pd.arrays.IntegerArray
        return masked(values, np.zeros(len(values), bool) if missing is None else missing)
    array = to_array(kind, values, missing)
    return pd.array(array).tz_localize("UTC") if kind == "instant" else array
