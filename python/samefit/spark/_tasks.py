"""What runs on the executors. Each task is pickled on the driver."""

from __future__ import annotations

import pickle
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, Literal, Protocol

import numpy as np
import pyarrow as pa

from samefit import _native
from samefit._errors import DataError, Error, InvalidValueError

Product = Literal["columns", "vector", "rejects", "counts"]
Purpose = Literal["training", "new", "in_sample", "inverse", "predictions"]
Batches = Iterator[Any]
Work = Callable[[Iterable[Any]], Batches]
"""Takes a partition's rows as pyarrow tables, and gives record batches."""

# Enough that a call costs nothing beside its work, and little beside a worker's memory.
_CELLS = 1 << 21
# How many merged results reach the driver, however many partitions there are.
BRANCHES = 16
MEASURES = "branch int, measure binary, error binary"


@dataclass(frozen=True)
class Limits:
    """The threads, memory and functions that a task may use."""

    threads: int | None = None
    memory: int | str | None = None
    functions: dict[str, Any] | None = None

    def native(self) -> _native.Limits:
        """One thread unless asked, since Spark gives each task one core."""
        return _native.Limits(1 if self.threads is None else self.threads, self.memory, self.functions)


@dataclass(frozen=True)
class OnFrame:
    """Does `work` on the rows that Spark sends."""

    names: list[str]
    work: Work

    def __call__(self, batches: Batches) -> Batches:
        return self.work(pa.Table.from_arrays(batch.columns, self.names) for batch in batches)


@dataclass(frozen=True)
class OnFiles:
    """Does `work` on the rows of the pieces whose numbers Spark sends."""

    layout: str
    pieces: list[str]
    columns: list[int]
    limits: Limits
    work: Work

    def __call__(self, batches: Batches) -> Batches:
        pieces = [self.pieces[number] for batch in batches for number in batch.column(0).to_pylist()]
        return self.work(map(pa.table, _native.Reading(self.layout, pieces, self.columns, self.limits.native())))


@lru_cache(maxsize=4)
def _load(text: str) -> _native.Fitted:
    return _native.Fitted.from_json(text)


@dataclass(frozen=True)
class Transforming:
    """A fitted recipe, and what is asked of it for a table with these columns."""

    fitted: str
    names: list[str]
    product: Product
    purpose: Purpose
    keeps_rejects: bool
    limits: Limits

    def share(self, rows: Any, fitted: _native.Fitted | None = None) -> _native.Share:
        table = _native.Table.from_arrow(rows)
        fitted = fitted or _load(self.fitted)
        return _native.Share(fitted, table, self.names, self.product, self.purpose, self.keeps_rejects)

    def make(self, rows: Any) -> tuple[list[Any], Any]:
        """The columns made, with the vector last, and the positions of their rows unless all are there."""
        try:
            columns, vectors, positions = self.share(rows).make(self.limits.native())
        except InvalidValueError as error:
            error.args = (f"{error} That count is of one batch; `run` counts every row.",)
            raise
        return [column for made in (columns, vectors) if made for column in pa.table(made).columns], positions

    def measure(self, rows: Any) -> _native.Tally:
        return self.share(rows).count(self.limits.native())


@dataclass(frozen=True)
class Scanning:
    """One scan of a fit."""

    state: bytes
    limits: Limits

    @cached_property
    def _fitter(self) -> _native.Fitter:
        return _native.Fitter.from_bytes(self.state)

    def measure(self, rows: Any) -> _native.Partial:
        return self._fitter.scan(_native.Table.from_arrow(rows), self.limits.native())


class Measurer(Protocol):
    def measure(self, rows: Any) -> Any:
        """Something that has `merge`, `to_bytes` and `from_bytes`."""


@dataclass(frozen=True)
class Measure:
    """Gives a partition's one row of `MEASURES`."""

    measurer: Measurer

    def __call__(self, tables: Iterable[Any]) -> Batches:
        return _merged(map(self.measurer.measure, _gathered(tables)))


@dataclass(frozen=True)
class Merge:
    """Makes one row of many rows of `MEASURES`."""

    kind: str

    def __call__(self, batches: Batches) -> Batches:
        rows = (batch.slice(at, 1).to_pylist()[0] for batch in batches for at in range(batch.num_rows))
        return _merged(unpack(getattr(_native, self.kind), row) for row in rows)


def unpack(kind: Any, row: Any) -> Any:
    if row["error"] is not None:
        raise pickle.loads(row["error"])
    return kind.from_bytes(bytes(row["measure"]))


def _merged(measures: Iterator[Any]) -> Batches:
    """samefit's own errors travel as data: retrying wouldn't help, and the driver raises them as they were."""
    from pyspark import TaskContext

    try:
        total = next(measures, None)
        if total is None:
            return
        for measure in measures:
            total.merge(measure)
        cells = [total.to_bytes(), None]
    except Error as error:
        cells = [None, pickle.dumps(error)]
    task = TaskContext.get()
    branch = pa.array([task.partitionId() % BRANCHES if task else 0], pa.int32())
    yield pa.record_batch([branch, *(pa.array([cell], pa.binary()) for cell in cells)], ["branch", "measure", "error"])


def _gathered(tables: Iterable[Any]) -> Iterator[Any]:
    held, cells = [], 0
    for table in tables:
        held.append(table)
        cells += table.num_rows * table.num_columns
        if cells >= _CELLS:
            yield pa.concat_tables(held)
            held, cells = [], 0
    if held:
        yield pa.concat_tables(held)


@dataclass(frozen=True)
class Assemble:
    """Gives whole output rows."""

    transforming: Transforming
    columns: list[tuple[str, str | None, Any]]
    """Each one's name, the input column that it is, and the Arrow type that Spark needs if it may have another."""
    width: int
    """About how many values a row has."""

    def __call__(self, tables: Iterable[Any]) -> Batches:
        step = max(256, _CELLS // self.width)
        for table in tables:
            for start in range(0, table.num_rows, step):
                yield from self._assemble(table.slice(start, step)).to_batches()

    def _assemble(self, rows: Any) -> Any:
        made, positions = self.transforming.make(rows)
        arrays, unused = [], iter(made)
        for name, passed, arrow in self.columns:
            array = cast(name, next(unused) if passed is None else rows[passed], arrow)
            arrays.append(array if passed is None or positions is None else array.take(positions))
        return pa.Table.from_arrays(arrays, [name for name, _, _ in self.columns])


def cast(name: str, array: Any, arrow: Any) -> Any:
    try:
        return array if arrow is None or array.type == arrow else array.cast(arrow)
    except pa.ArrowInvalid as error:
        raise DataError(f"Spark can't hold the values of `{name}`: {error}. Drop or cast the column.") from None


@dataclass(frozen=True)
class Beside:
    """Gives each row a list of the columns made for it, which is empty if the row is gone."""

    transforming: Transforming
    names: list[str]

    def __call__(self, *columns: Any) -> Any:
        rows = pa.Table.from_arrays(list(columns), self.names)
        made, positions = self.transforming.make(rows)
        ends = np.arange(rows.num_rows + 1, dtype=np.uint64)
        offsets = (ends if positions is None else np.searchsorted(positions, ends)).astype(np.int32)
        # A struct can't be empty.
        arrays = [_whole(column) for column in made] or [pa.nulls(offsets[-1], pa.bool_())]
        return pa.ListArray.from_arrays(offsets, pa.StructArray.from_arrays(arrays, made_names(len(arrays))))


@dataclass(frozen=True)
class Unpredict:
    """Takes a pandas series of predictions back to the target's units."""

    transforming: Transforming

    def __call__(self, predicted: Any) -> Any:
        (column,), _ = self.transforming.make(pa.table([pa.array(predicted)], self.transforming.names))
        return column.to_pandas(integer_object_nulls=True)


def _whole(column: Any) -> Any:
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def made_names(count: int) -> list[str]:
    return [f"made{at}" for at in range(count)]
