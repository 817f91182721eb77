"""Runs a job that measures every partition, and merges the results."""

from __future__ import annotations

from typing import Any

from samefit._errors import DataError, Error
from samefit.spark._rows import Rows
from samefit.spark._ship import plain_complaints, ship
from samefit.spark._tasks import MEASURES, Measure, Measurer, Merge, unpack


def measure(total: Any, measurer: Measurer, rows: Rows, columns: list[int], conditions: str) -> bool:
    """Merges what every partition measures into `total`, by way of a few branches. Says whether there were rows."""
    if rows.is_streaming:
        raise DataError("A stream has no end to learn or count up to. Fit on a table, and `transform` the stream.")
    return merge_into(total, rows.map(columns, conditions, Measure(measurer), MEASURES))


def merge_into(total: Any, leaves: Any) -> bool:
    """`leaves` is a DataFrame of `MEASURES`."""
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
