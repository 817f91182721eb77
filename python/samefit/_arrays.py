"""NumPy and SciPy results."""

from __future__ import annotations

from typing import Any

from samefit import _native
from samefit._errors import DataError

_UNITS = {"date": "datetime64[D]", "timestamp": "datetime64[us]", "instant": "datetime64[us]"}


def from_numbers(values: Any, missing: Any = None) -> _native.Column:
    import numpy as np

    is_odd_float = values.dtype.kind == "f" and values.dtype.itemsize not in (4, 8)
    values = np.require(values, np.float64 if is_odd_float else values.dtype.newbyteorder("="), ["C", "A"])
    return _native.Column.from_numbers(values, None if missing is None else np.ascontiguousarray(missing))


def to_array(kind: str, values: Any, missing: Any) -> Any:
    import numpy as np

    if kind in _UNITS:
        return values.view(_UNITS[kind])
    if isinstance(values, list):
        return np.array(values, dtype=object)
    return values if missing is None else np.where(missing, np.nan, values)


def to_floats(name: str, values: Any) -> Any:
    """One number for each row, from anything that NumPy can read. A matrix of one column will do."""
    import numpy as np

    try:
        array = np.asarray(values, np.float64)
    except (TypeError, ValueError) as error:
        raise DataError(f"`{name}` must be numbers: {error}") from None
    if array.shape[1:] not in ((), (1,)):
        raise DataError(f"`{name}` has the shape {array.shape}. Give one number for each row.")
    return np.require(array, requirements=["C", "A"])


def to_matrix(job: _native.Job, limits: _native.Limits, layout: str, dtype: Any, target: bool) -> tuple[Any, Any]:
    """The features in `layout` ("C", "F" or "sparse"), and the target if it is asked for."""
    import numpy as np

    if np.dtype(dtype) not in (np.float32, np.float64):
        raise DataError(f"`dtype` is {np.dtype(dtype)}. It can be float32 or float64.")
    values, shape, label = job.to_matrix(limits, layout, np.dtype(dtype) == np.float32, target)
    if layout == "sparse":
        from scipy.sparse import csr_matrix

        features = csr_matrix(values, shape=shape)
    else:
        features = values.reshape(shape, order=layout)
    return features, None if label is None else to_array(*label.to_columns(limits)[0][1:])
