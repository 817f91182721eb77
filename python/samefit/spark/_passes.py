"""Runs the steps that read other rows: Spark brings each entity's rows together, and the core does the rest."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa
from pyspark.sql import functions as F
from pyspark.sql import types as T

from samefit import _native
from samefit._errors import DataError
from samefit._frames import adapt, is_on_spark
from samefit._given import Adapted, Given, adapt_given
from samefit.spark import Files
from samefit.spark._entities import AsTheyAre, Make, Number, OnEntities, OnTable, Pass, column_names
from samefit.spark._measures import merge_into
from samefit.spark._rows import EVERY_ROW, FileRows, FrameRows, Rows, rows_of
from samefit.spark._ship import ship
from samefit.spark._tasks import MEASURES, Limits, Measure, OnFrame
from samefit.spark._types import to_arrow, to_spark


@dataclass(frozen=True)
class _Side:
    like: Any
    """Its columns, with no rows."""
    open: Callable[[], Any]
    """Gives a DataFrame with those columns, under any names."""
    is_ordered: bool

    def lifted(self, side: str) -> Any:
        frame = self.open().toDF(*column_names(side, self.like.num_columns))
        if frame.isStreaming:
            raise DataError("A step reads other rows, and a stream's have no end. Transform it in `foreachBatch`.")
        position = F.monotonically_increasing_id() if self.is_ordered else F.lit(None).cast("long")
        return frame.select(F.lit(side).alias("side"), position.alias("position"), "*")


def _taken(like: Any) -> tuple[AsTheyAre, T.StructType]:
    types = [to_spark(field.name, field.type) for field in like.schema]
    fields = [T.StructField(f"c{at}", spark) for at, (spark, _) in enumerate(types)]
    return AsTheyAre([arrow for _, arrow in types]), T.StructType(fields)


def _side_of(rows: Rows) -> _Side:
    if isinstance(rows, FileRows):
        return _Side(rows.like, lambda: rows.map(list(range(len(rows.names))), EVERY_ROW, *_taken(rows.like)), True)
    return _Side(rows.like, lambda: rows.filtered(EVERY_ROW), False)


class Staging:
    """An input and what the call gives beside it, after the passes so far."""

    def __init__(
        self, data: Any, given: Given, recipe: _native.Recipe, fitted: _native.Fitted | None, limits: Limits
    ) -> None:
        self.rows = rows_of(data, recipe, fitted, limits)
        self.files = self.rows.files
        self._spark = data.spark if isinstance(data, Files) else data.sparkSession
        self._limits, self._recipe = limits, recipe
        history, tables = given.get("history"), given.get("tables")
        self._sides = {"input": _side_of(self.rows)}
        if history is not None and history is not False:
            self._sides["history"] = self._side(history, fitted)
        self._tables = {name: self._side(table, None) for name, table in (tables or {}).items()}
        self._no_history, self._as_of = history is False, adapt_given({"as_of": given.get("as_of")}, recipe).as_of
        self._frame: Any = None
        self._reports: list[Callable[[], _native.Findings]] = []

    def _side(self, data: Any, fitted: _native.Fitted | None) -> _Side:
        data = Files(self._spark, os.fspath(data)) if isinstance(data, (str, os.PathLike)) else data
        if is_on_spark(data):
            return _side_of(rows_of(data, self._recipe, fitted, self._limits))
        table = pa.table(adapt(data, self._recipe).data)
        work, schema = _taken(table)
        one = self._spark.range(0, 1, 1, 1)
        return _Side(table.schema.empty_table(), lambda: one.mapInArrow(ship(OnTable(table, work)), schema), True)

    @property
    def given(self) -> Adapted:
        """With no rows."""
        history = self._sides.get("history")
        tables: list[Any] = [(name, _native.Table.from_arrow(side.like)) for name, side in self._tables.items()]
        like = _native.Table.from_arrow(history.like) if history else None
        return Adapted(like, self._no_history, tables, self._as_of)

    def findings(self) -> list[_native.Findings]:
        """Starts a job for each pass that the summary tells of."""
        return [report() for report in self._reports]

    def run(self, plan: _native.Plan) -> Rows:
        """The rows with all that `plan` needs. It starts a job only to see that no history is forgotten."""
        limits = self._limits.native()
        while True:
            empty = _native.Entities(_native.Table.from_arrow(self._sides["input"].like), self.given, False)
            if (step := empty.next(plan, limits)) is None:
                return self.rows
            table, reshapes, checks_start, reports = step
            # This shows the columns to come, and any mistake that needs no rows to show.
            *made, _ = empty.make(plan, limits)
            frame, shipped = self._gathered(plan, table)
            if checks_start and isinstance(plan, tuple) and not plan[1]:
                _findings(frame, OnFrame(frame.columns, Measure(Number(shipped)))).verdict()
            likes = {side: pa.table(like) for side, like in zip(("input", "history"), made, strict=True) if like}
            self._add(_shuffled(frame, shipped), replace(shipped, no_history=True), likes, reshapes, reports)

    def _gathered(self, plan: _native.Plan, table: str | None) -> tuple[Any, Pass]:
        """All the rows that a pass reads, and the pass."""
        sides = self._sides | ({} if table is None else {"table": self._tables[table]})
        new = [side.lifted(name) for name, side in sides.items() if self._frame is None or name == "table"]
        frame = new.pop(0) if self._frame is None else self._frame
        for other in new:
            frame = frame.unionByName(other, allowMissingColumns=True)
        unordered = not all(side.is_ordered for name, side in sides.items() if table is None or name == "table")
        state = plan.to_bytes() if isinstance(plan, _native.Fitter) else (plan[0].to_json(), plan[1])
        names = {name: side.like.column_names for name, side in sides.items()}
        return frame, Pass(state, names, table, self._no_history, self._as_of, unordered, self._limits)

    def _add(self, frame: Any, step: Pass, made: dict[str, Any], reshapes: bool, reports: bool) -> None:
        had = {field.name: field for field in frame.schema.fields}
        columns = [(name, had[name].dataType, had[name].metadata, None) for name in ("side", "position")]
        self._no_history |= "history" in self._sides
        sides = {}
        for side, like in made.items():
            old = [] if reshapes else list(self._sides[side].like.schema)
            names = column_names(side, len(old) + like.num_columns)
            columns += [(name, had[name].dataType, had[name].metadata, None) for name in names[: len(old)]]
            for name, field in zip(names[len(old) :], like.schema, strict=True):
                spark, arrow = to_spark(field.name, field.type)
                columns.append((name, spark, {}, arrow))
                old.append(pa.field(field.name, to_arrow(spark)))
            is_ordered = self._sides[side].is_ordered and not reshapes
            sides[side] = replace(self._sides[side], like=pa.schema(old).empty_table(), is_ordered=is_ordered)
        make = Make(step, reshapes, [(name, arrow) for name, _, _, arrow in columns])
        schema = T.StructType([T.StructField(name, spark, True, metadata) for name, spark, metadata, _ in columns])
        self._sides, self._frame = sides, frame.mapInArrow(ship(OnEntities(make)), schema)
        if reports:
            self._reports.append(lambda: _findings(frame, OnEntities(Measure(make))))
        like = sides["input"].like
        own = self._frame.filter(F.col("side") == "input").select(*column_names("input", like.num_columns))
        self.rows = FrameRows(own.toDF(*like.column_names))


def _shuffled(frame: Any, step: Pass) -> Any:
    """Rows that need no others are spread by their contents, so that a retried task sends each where it went before."""
    numbered = frame.mapInArrow(
        ship(Number(step)), T.StructType([*frame.schema, T.StructField("entity", T.LongType())])
    )
    plain = [field.name for field in frame.schema if isinstance(field.dataType, (T.NumericType, T.StringType))]
    numbered = numbered.withColumn("entity", F.coalesce("entity", F.xxhash64(*plain)))
    return numbered.repartition("entity").sortWithinPartitions("entity", "position")


def _findings(frame: Any, task: OnFrame | OnEntities) -> _native.Findings:
    total = _native.Findings()
    merge_into(total, frame.mapInArrow(ship(task), MEASURES))
    return total
