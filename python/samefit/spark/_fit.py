"""Drives a fit: a Spark job for each scan."""

from __future__ import annotations

from samefit import _native
from samefit.spark._measures import measure
from samefit.spark._passes import Staging
from samefit.spark._rows import EVERY_ROW, Rows
from samefit.spark._tasks import Limits, Scanning


def fit(recipe: _native.Recipe, staging: Staging, limits: Limits) -> _native.Fitted:
    fitter = _native.Fitter(recipe, _native.Table.from_arrow(staging.rows.like), staging.files, staging.given)
    while not fitter.is_done():
        _scan(fitter, staging.run(fitter), limits)
    return fitter.finish()


def prepare(fitted: _native.Fitted, rows: Rows, training: bool, limits: Limits) -> _native.Fitted:
    """Learns what `target_encode` must know of the rows: their out-of-fold values, or that they aren't the fit's."""
    like = _native.Table.from_arrow(rows.like)
    fitter = _native.Fitter.preparing(fitted, like, training, None)
    if fitter and not training:
        # Counting is quick, and mostly settles it.
        fitter = None if rows.is_streaming else _native.Fitter.preparing(fitted, like, False, rows.count())
    while fitter and not fitter.is_done():
        _scan(fitter, rows, limits)
    return fitter.finish() if fitter else fitted


def _scan(fitter: _native.Fitter, rows: Rows, limits: Limits) -> None:
    like = _native.Table.from_arrow(rows.like)
    positions = {name: at for at, name in enumerate(rows.names)}
    scanning, columns = Scanning(fitter.to_bytes(), limits), [positions[name] for name in fitter.columns()]
    total, conditions = fitter.scan(like, limits.native()), fitter.conditions(like)
    # A table whose rows were all filtered out isn't an empty table, and only the core can tell.
    if not measure(total, scanning, rows, columns, conditions) and conditions != EVERY_ROW:
        measure(total, scanning, rows, columns, EVERY_ROW)
    fitter.advance(total)
