"""The yardstick's job on tables of other shapes: fill with medians, take log1p, scale, one-hot and give codes."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import peers
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from race import Job
from workloads import Table

import samefit as sf

DATA = Path(__file__).parent.parent / "data"
USUAL = Table(rows=1_000_000, numbers=8, few_levels=(5, 20), many_levels=(3000,), seed=7)


@dataclass
class Shape:
    """Stands in for the yardstick's `Table`, in its recipe and its peers."""

    data: pa.Table
    numeric: list[str]
    few: list[str]
    many: list[str]
    object_columns: bool = False
    files: int = 1

    def recipe(self) -> dict:
        steps = Table.recipe(self)["steps"]
        return {"steps": [step for step in steps if next(iter(step.values()))["columns"]]}


def usual(**changes) -> Shape:
    job = replace(USUAL, **changes)
    return Shape(job.data(), job.numeric, job.few, job.many)


def changed(shape: Shape, names: list[str], change: Callable[[pa.ChunkedArray], pa.Array]) -> Shape:
    columns = {name: change(column) if name in names else column for name, column in columns_of(shape.data)}
    return replace(shape, data=pa.table(columns))


def columns_of(table: pa.Table):
    return zip(table.column_names, table.columns, strict=True)


def numbers(change: Callable[[pa.ChunkedArray], pa.Array]) -> Shape:
    return changed(usual(), USUAL.numeric, change)


def texts(change: Callable[[pa.ChunkedArray], pa.Array]) -> Shape:
    return changed(usual(), USUAL.few + USUAL.many, change)


def levels(count: int = 10_000_000) -> Shape:
    ids = pc.cast(pa.array(np.random.default_rng(7).permutation(count) * 7919), pa.string())
    return Shape(pa.table({"id": ids}), [], [], ["id"])


def chunks(rows: int) -> Shape:
    shape = usual()
    return replace(shape, data=pa.Table.from_batches(shape.data.to_batches(rows)))


def real(name: str, numeric: list[str], few: list[str], many: list[str]) -> Shape:
    options = pyarrow.csv.ConvertOptions(strings_can_be_null=True, include_columns=numeric + few + many)
    return Shape(pyarrow.csv.read_csv(DATA / name, convert_options=options), numeric, few, many)


SHAPES: dict[str, Callable[[], Shape]] = {
    "usual": usual,
    "100 rows": lambda: usual(rows=100),
    "5,000 columns": lambda: usual(rows=5000, numbers=5000),
    "10 million levels": levels,
    "long text": lambda: texts(lambda column: pc.binary_join_element_wise("a long way of saying " * 5, column, "")),
    "dictionary text": lambda: texts(lambda column: column.dictionary_encode()),
    "nearly all missing": lambda: usual(missing=0.99),
    "constant": lambda: numbers(lambda column: pc.multiply(pc.sign(pc.add(column, 1)), 3.0)),
    "sorted": lambda: numbers(lambda column: column.sort()),
    "tied": lambda: numbers(lambda column: pc.floor(pc.log1p(column))),
    "integers": lambda: numbers(lambda column: pc.floor(column).cast(pa.int64())),
    "float32": lambda: numbers(lambda column: column.cast(pa.float32())),
    "object columns": lambda: replace(usual(), object_columns=True),
    "4,000 chunks": lambda: chunks(250),
    "2,000 files": lambda: replace(usual(), files=2000),
    "flights": lambda: real(
        "flights.csv.gz", ["dep_time", "arr_time", "air_time", "distance"], ["carrier", "origin"], ["tailnum", "dest"]
    ),
    "penguins": lambda: real("penguins.csv", ["bill_length_mm", "body_mass_g"], ["island", "sex"], ["species"]),
}


def job(name: str) -> Job:
    shape = SHAPES[name]()

    def polars(frame: pl.DataFrame) -> pl.DataFrame:
        rows = frame.lazy().cast({pl.Categorical: pl.String})
        return rows.select(peers.polars_fit(shape, rows)).collect()

    # Polars flags the missing values of every column, even one that has none, and divides a constant by 0.
    compared = all(shape.data[column].null_count for column in shape.few) and name not in ("float32", "constant")
    recipe, layout = sf.Recipe.from_dict(shape.recipe()), {"object_columns": shape.object_columns, "files": shape.files}
    return Job(recipe, shape.data, polars, compared=compared, **layout)


def jobs() -> dict[str, Callable[[], Job]]:
    return {name: partial(job, name) for name in SHAPES}
