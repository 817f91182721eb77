"""Hands a batch to the function of a `call` step, and takes back its columns."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from typing import Any

from samefit import _native
from samefit._arrays import to_array
from samefit._frames import is_a

_NO_MARKERS = _native.Recipe.from_json('{"steps": []}')
_ROW = "samefit_row"
_ONE_THREAD = _native.Limits(1)


def call(function: Callable[[Any], Any], signature: str, batch: _native.Table) -> list[_native.Column]:
    declared = json.loads(signature)
    names = [name for name, _ in declared["outputs"]]
    result = function(_FORMATS[declared["format"]](batch))
    returned = _names(result)
    if returned is None and len(names) == 1 and result is not None:
        return [_to_column(names[0], result)]
    if returned is None or set(returned) != set(names):
        found = f"a {type(result).__name__}" if returned is None else f"the columns {returned}"
        raise TypeError(f"it returned {found}, and `outputs` declares {names}. Return a dict or a table of just those.")
    return [_to_column(name, result[name]) for name in names]


def _to_numpy(batch: _native.Table) -> dict[str, Any]:
    """Numbers are always floats, so that what the function sees never depends on whether a batch has a gap."""
    arrays = {}
    for name, kind, values, missing in batch.to_columns(_ONE_THREAD):
        if kind == "integer" and max(-int(values.min()), int(values.max())) > 2**53:
            raise OverflowError(f"`{name}` has integers that a float can't hold. Use `format: pandas` or `arrow`.")
        array = to_array(kind, values, missing)
        arrays[name] = array.astype("float64", copy=False) if kind in ("integer", "boolean") else array
    return arrays


def _to_pandas(batch: _native.Table) -> Any:
    import pandas as pd

    from samefit._pandas import _from_column

    return pd.DataFrame(
        {name: _from_column(*rest) for name, *rest in batch.to_columns(_ONE_THREAD)}, copy=False
    ).rename_axis(_ROW)


def _to_arrow(batch: _native.Table) -> Any:
    import pyarrow

    return pyarrow.table(batch).to_batches()[0]


_FORMATS = {"numpy": _to_numpy, "pandas": _to_pandas, "arrow": _to_arrow}


def _names(result: Any) -> list[str] | None:
    """None for what isn't a table."""
    if isinstance(result, Mapping):
        return list(result)
    if is_a(result, "pandas", "Series"):
        return None
    names = getattr(result, "column_names", getattr(result, "columns", None))
    return None if names is None else list(names)


def _to_column(name: str, values: Any) -> _native.Column:
    import numpy as np

    if is_a(values, "pandas", "Series") or is_a(values, "pandas.api.extensions", "ExtensionArray"):
        import pandas as pd

        from samefit import _pandas

        series = pd.Series(values, copy=False)
        # pandas matches rows by their labels, so a function may well have sorted the batch's.
        series = series.sort_index() if series.index.name == _ROW else series
        return _pandas._to_column(name, series.array, _NO_MARKERS)
    if hasattr(values, "__arrow_c_array__") or hasattr(values, "__arrow_c_stream__"):
        return _native.Column.from_arrow(values)
    if isinstance(values, (list, tuple)):
        return _native.Column.from_objects(name, values, _NO_MARKERS)
    missing, array = np.ma.getmaskarray(values), np.asarray(values)
    if array.ndim != 1:
        raise TypeError(f"it returned the shape {array.shape} for `{name}`. Return one value for each row.")
    if array.dtype.kind == "M":
        counts = _native.Column.from_numbers(array.astype("datetime64[us]").view(np.int64), missing | np.isnat(array))
        return _native.Column.from_times(counts, "us", False)
    if array.dtype.kind in "biuf":
        numbers = np.require(array, np.float64 if array.dtype.kind == "f" else None, ["C", "A"])
        return _native.Column.from_numbers(numbers, np.ascontiguousarray(missing))
    return _native.Column.from_objects(name, np.ma.array(array, mask=missing).tolist(), _NO_MARKERS)
