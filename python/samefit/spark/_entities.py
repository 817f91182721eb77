"""What runs on the executors for a step that reads other rows.

The input's rows, the history's and a joined table's travel in one DataFrame. Each row says which side it is of, and
holds nothing in the other sides' columns.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from samefit import _native
from samefit._given import Adapted
from samefit.spark._tasks import Batches, Limits, Work, cast

SIDES = ("input", "history", "table")
# Enough that a call costs nothing beside its work.
_ROWS = 1 << 16


def column_names(side: str, width: int) -> list[str]:
    return [f"{side}{at}" for at in range(width)]


@dataclass(frozen=True)
class Pass:
    """The next pass of a plan, for sides that have these columns."""

    plan: bytes | tuple[str, bool]
    """A fit under way, or a fitted file and whether the rows are its own."""
    names: dict[str, list[str]]
    table: str | None
    no_history: bool
    as_of: str | None
    unordered: bool
    limits: Limits

    @cached_property
    def _plan(self) -> _native.Plan:
        if isinstance(self.plan, bytes):
            return _native.Fitter.from_bytes(self.plan)
        return _native.Fitted.from_json(self.plan[0]), self.plan[1]

    def _open(self, rows: Any) -> tuple[dict[str, Any], _native.Entities]:
        """Each side's rows, with all the columns."""
        sides = {side: rows.filter(pc.equal(rows["side"], side)) for side in self.names}
        own = {
            side: _native.Table.from_arrow(sides[side].select(column_names(side, len(names))).rename_columns(names))
            for side, names in self.names.items()
        }
        tables: list[tuple[str, _native.Table | str]] = [] if self.table is None else [(self.table, own["table"])]
        given = Adapted(own.get("history"), self.no_history, tables, self.as_of)
        return sides, _native.Entities(own["input"], given, self.unordered)

    def spread(self, rows: Any) -> tuple[list[Any], _native.Findings]:
        """The rows, each with its entity's number."""
        sides, entities = self._open(rows)
        numbers, findings = entities.spread(self._plan, self.limits.native())
        numbered = [(sides[side], *found) for side, found in zip(SIDES, numbers, strict=True) if side in sides]
        return [rows.append_column("entity", pa.array(n, mask=none)) for rows, n, none in numbered], findings

    def make(self, rows: Any) -> tuple[dict[str, tuple[Any, Any]], _native.Findings]:
        """For each side that goes on, its rows and the columns that the pass gives."""
        sides, entities = self._open(rows)
        *made, findings = entities.make(self._plan, self.limits.native())
        return {side: (sides[side], pa.table(t)) for side, t in zip(SIDES, made, strict=False) if t}, findings


@dataclass(frozen=True)
class Number:
    step: Pass

    def __call__(self, batches: Batches) -> Batches:
        for batch in batches:
            for rows in self.step.spread(pa.table(batch))[0]:
                yield from rows.to_batches()

    def measure(self, rows: Any) -> _native.Findings:
        return self.step.spread(rows)[1]


@dataclass(frozen=True)
class Make:
    step: Pass
    reshapes: bool
    columns: list[tuple[str, Any]]
    """Each column of the result, with its Arrow type if the pass makes it."""

    def __call__(self, tables: Iterable[Any]) -> Batches:
        for table in tables:
            for side, (rows, made) in self.step.make(table)[0].items():
                yield from self._assemble(side, rows, made).to_batches(_ROWS)

    def _assemble(self, side: str, rows: Any, made: Any) -> Any:
        first, length = 0 if self.reshapes else len(self.step.names[side]), made.num_rows
        own = dict(zip(column_names(side, first + made.num_columns)[first:], made.columns, strict=True))
        if self.reshapes:
            own |= {"side": pa.repeat(side, length), "position": pa.nulls(length, pa.int64())}

        def column(name: str, arrow: Any) -> Any:
            if name in own:
                return cast(name, own[name], arrow)
            return rows[name] if arrow is None else pa.nulls(length, arrow)

        return pa.table({name: column(name, arrow) for name, arrow in self.columns})

    def measure(self, rows: Any) -> _native.Findings:
        return self.step.make(rows)[1]


@dataclass(frozen=True)
class OnEntities:
    """Does `work` on rows that are sorted by entity, a few whole entities at a time."""

    work: Work

    def __call__(self, batches: Batches) -> Batches:
        return self.work(_whole_entities(batches))


def _whole_entities(batches: Batches) -> Iterator[Any]:
    held: list[Any] = []
    rows = 0
    for batch in filter(len, batches):
        entities = batch.column("entity").to_numpy()
        last_starts = int(entities.searchsorted(entities[-1]))
        if last_starts and rows >= _ROWS:
            yield pa.Table.from_batches([*held, batch.slice(0, last_starts)])
            held, rows = [], 0
            batch = batch.slice(last_starts)
        held.append(batch)
        rows += len(batch)
    if held:
        yield pa.Table.from_batches(held)


@dataclass(frozen=True)
class AsTheyAre:
    """Gives rows in the Arrow types that Spark takes."""

    types: list[Any]

    def __call__(self, tables: Iterable[Any]) -> Batches:
        for table in tables:
            columns = map(cast, table.column_names, table.columns, self.types)
            yield from pa.table(list(columns), column_names("c", len(self.types))).to_batches(_ROWS)


@dataclass(frozen=True)
class OnTable:
    """Does `work` on a table that the driver had."""

    table: Any
    work: Work

    def __call__(self, batches: Batches) -> Batches:
        return self.work([self.table for batch in batches if len(batch)])
