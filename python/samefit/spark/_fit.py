"""Drives a fit: a Spark job for each scan."""

from __future__ import annotations

from typing import Any

from samefit import _native
from samefit._errors import DataError, Error
from samefit.spark._rows import EVERY_ROW, Rows
from samefit.spark._ship import plain_complaints, ship
from samefit.spark._tasks import MEASURES, Limits, Measure, Measurer, Merge, Scanning, unpack


def fit(recipe: _native.Recipe, rows: Rows, limits: Limits) -> _native.Fitted:
    return _drive(_native.Fitter(recipe, _native.Table.from_arrow(rows.like), rows.files), rows, limits)


def prepare(fitted: _native.Fitted, rows: Rows, training: bool, limits: Limits) -> _native.Fitted:
    """Learns what `target_encode` must know of the rows: their out-of-fold values, or that they aren't the fit's."""
    like = _native.Table.from_arrow(rows.like)
    fitter = _native.Fitter.preparing(fitted, like, training, None)
    if fitter and not training:
        # Counting is quick, and mostly settles it.
        fitter = None if rows.is_streaming else _native.Fitter.preparing(fitted, like, False, rows.count())
    return _drive(fitter, rows, limits) if fitter else fitted


def _drive(fitter: _native.Fitter, rows: Rows, limits: Limits) -> _native.Fitted:
    like = _native.Table.from_arrow(rows.like)
    positions = {name: at for at, name in enumerate(rows.names)}
    while not fitter.is_done():
        scanning, columns = Scanning(fitter.to_bytes(), limits), [positions[name] for name in fitter.columns()]
        total, conditions = fitter.scan(like, limits.native()), fitter.conditions(like)
        # A table whose rows were all filtered out isn't an empty table, and only the core can tell.
        if not measure(total, scanning, rows, columns, conditions) and conditions != EVERY_ROW:
            measure(total, scanning, rows, columns, EVERY_ROW)
        fitter.advance(total)
    return fitter.finish()


def measure(total: Any, measurer: Measurer, rows: Rows, columns: list[int], conditions: str) -> bool:
    """Merges what every partition measures into `total`, by way of a few branches. Says whether there were rows."""
    if rows.is_streaming:
        raise DataError("A stream has no end to learn or count up to. Fit on a table, and `transform` the stream.")
    leaves = rows.map(columns, conditions, Measure(measurer), MEASURES)
    branches = leaves.repartition("branch").mapInArrow(ship(Merge(type(total).__name__)), MEASURES)
    found, failure = False, None
    with plain_complaints():
        # One at a time, and to the end, so that no job is left running.
        for row in branches.toLocalIterator():
            found = True
            try:
                total.merge(unpack(type(total), row))
            except Error as error:
                failure = failure or error
    if failure:
        raise failure
    return found
