"""The two ways in which executors get a table's rows."""

from __future__ import annotations

import json
from collections import defaultdict
from functools import reduce
from operator import or_
from typing import Any

import pyarrow as pa
from pyspark.sql import functions as F
from pyspark.sql import types as T

from samefit import _native
from samefit._errors import DataError
from samefit.spark import Files
from samefit.spark._ship import ship
from samefit.spark._tasks import Limits, OnFiles, OnFrame, Work
from samefit.spark._types import to_arrow, to_spark

EVERY_ROW = "[]"

# With more rows or files than these, a table has enough tasks of this size to keep a cluster busy.
_TASK_ROWS = 1 << 20
_MANY_TASKS = 256

_COMPARISONS = {(-1,): "__lt__", (-1, 0): "__le__", (1,): "__gt__", (0, 1): "__ge__", (-1, 1): "__ne__"}


class FrameRows:
    """A DataFrame's rows, which Spark sends to Python."""

    files = None

    def __init__(self, frame: Any) -> None:
        self._fields = frame.schema.fields
        if not self._fields:
            raise DataError("The table has no columns.")
        self.is_streaming: bool = frame.isStreaming
        self.names: list[str] = [field.name for field in self._fields]
        self.like = pa.schema([(field.name, to_arrow(field.dataType)) for field in self._fields]).empty_table()
        # To Spark, a dot in a name means a field, and case means nothing.
        self._frame = frame.toDF(*(f"c{at}" for at in range(len(self._fields))))

    def field(self, at: int) -> tuple[T.StructField, Any]:
        """An input column as Spark has it, and the Arrow type that it must be cast to."""
        return self._fields[at], None

    def count(self) -> int:
        return int(self._frame.count())

    def filtered(self, conditions: str) -> Any:
        """The rows that may meet the conditions. The core tests them again, so Spark's NaN and blanks do no harm."""
        frame = self._frame
        for name, ways in json.loads(conditions):
            at = self.names.index(name)
            test = _test(F.col(f"c{at}"), self._fields[at], ways)
            frame = frame if test is None else frame.filter(test)
        return frame

    def crossing(self, columns: list[int]) -> tuple[list[Any], list[str]]:
        """What is sent for these columns, and under what names. Rows can't be counted in no columns."""
        if not columns:
            return [F.lit(True).alias("row")], ["_" + max(self.names, key=len)]
        return [F.col(f"c{at}") for at in columns], [self.names[at] for at in columns]

    def map(self, columns: list[int], conditions: str, work: Work, schema: T.StructType | str) -> Any:
        sent, names = self.crossing(columns)
        return self.filtered(conditions).select(*sent).mapInArrow(ship(OnFrame(names, work)), schema)


def _test(column: Any, field: T.StructField, ways: list[tuple[int, Any, str]]) -> Any:
    """None if Spark might drop a row that the core keeps."""
    is_padded = field.metadata.get("__CHAR_VARCHAR_TYPE_STRING", "").startswith("char")
    if is_padded or isinstance(field.dataType, T.CharType) or "collate" in field.dataType.simpleString().lower():
        return None
    is_float = isinstance(field.dataType, T.FractionalType)
    if is_float and any(float(value) != value for _, value, _ in ways):
        return None
    orders = defaultdict(set)
    for order, value, _ in ways:
        orders[float(value) if is_float else value].add(order)

    def literal(value: Any) -> Any:
        return F.lit(value).cast(field.dataType) if ways[0][2] in ("date", "timestamp", "instant") else F.lit(value)

    tests, members = [], []
    for value, found in orders.items():
        if found == {0}:
            members.append(literal(value))
        else:
            tests.append(getattr(column, _COMPARISONS[tuple(sorted(found))])(literal(value)))
    return reduce(or_, tests + ([column.isin(members)] if members else []))


class FileRows:
    """Rows that the executors read from files."""

    is_streaming = False

    def __init__(self, source: Files, recipe: _native.Recipe, fitted: _native.Fitted | None, limits: Limits) -> None:
        self._spark, self._limits = source.spark, limits
        self.files = _native.Files(source.location, recipe, fitted, _native.Limits())
        self.like = pa.table(self.files.like())
        self.names: list[str] = self.like.column_names

    def field(self, at: int) -> tuple[T.StructField, Any]:
        spark, arrow = to_spark(self.names[at], self.like.field(at).type)
        return T.StructField(self.names[at], spark), arrow

    def count(self) -> int | None:
        """If the files say."""
        counts = [rows for _, rows in self.files.pieces(EVERY_ROW)]
        return None if None in counts else sum(filter(None, counts))

    def map(self, columns: list[int], conditions: str, work: Work, schema: T.StructType | str) -> Any:
        pieces = self.files.pieces(conditions)
        tasks = min(len(pieces), sum(_TASK_ROWS if rows is None else rows for _, rows in pieces) // _TASK_ROWS)
        # By default, Spark cuts a range into one stretch for each core.
        numbers = self._spark.range(0, len(pieces), 1, tasks if tasks >= _MANY_TASKS else None)
        task = OnFiles(self.files.layout(), [piece for piece, _ in pieces], columns or [0], self._limits, work)
        return numbers.mapInArrow(ship(task), schema)


Rows = FrameRows | FileRows


def rows_of(data: Any, recipe: _native.Recipe, fitted: _native.Fitted | None, limits: Limits) -> Rows:
    return FileRows(data, recipe, fitted, limits) if isinstance(data, Files) else FrameRows(data)
