"""Builds the DataFrames of a transform, and counts its summary."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NamedTuple

import pyarrow as pa
from pyspark.sql import functions as F
from pyspark.sql import types as T

from samefit import _native
from samefit._errors import RecipeError
from samefit._reports import Run, Summary
from samefit.spark._measures import measure
from samefit.spark._passes import Staging
from samefit.spark._rows import EVERY_ROW, FrameRows, Rows
from samefit.spark._ship import ship
from samefit.spark._tasks import Assemble, Beside, Transforming, Unpredict, made_names
from samefit.spark._types import to_spark


class _Output(NamedTuple):
    field: T.StructField
    passed: int | None
    """The input column that it is."""
    arrow: Any
    """The Arrow type that it must be cast to."""


def run(fitted: _native.Fitted, asked: Transforming, staging: Staging, vector: str | None) -> Run:
    """Starts a job, to count the summary."""
    rows = staging.rows
    output, counting = frame(fitted, asked, rows, vector), replace(asked, product="counts")
    share = counting.share(rows.like, fitted)
    total, notes = share.count(asked.limits.native()), staging.files.notes() if staging.files else []
    measure(total, counting, rows, share.columns(), EVERY_ROW)
    summary = Summary(*share.summary(total, notes, staging.findings()))
    rejects = frame(fitted, replace(asked, product="rejects"), rows, None)
    return Run(output, rejects if share.quarantines() else rejects.limit(0), summary)


def column(fitted: _native.Fitted, asked: Transforming, predicted: Any) -> Any:
    """pandas changes no prediction, and every version of Spark can send it one column."""
    import pandas as pd

    like, (passed,) = asked.share(pa.table({asked.names[0]: pa.array([], pa.float64())}), fitted).layout()
    if passed is not None:
        return predicted
    (field,), task = pa.table(like).schema, ship(Unpredict(asked), pd.Series)
    return F.pandas_udf(task, to_spark(field.name, field.type)[0])(predicted).alias(field.name)  # type: ignore


def frame(fitted: _native.Fitted, asked: Transforming, rows: Rows, vector: str | None) -> Any:
    share = asked.share(rows.like, fitted)
    share.require_functions(asked.limits.native())
    like, sources = share.layout()
    outputs = [_output(rows, field, passed) for field, passed in zip(pa.table(like).schema, sources, strict=True)]
    if vector is not None:
        outputs.append(_vector(vector, fitted.feature_names(), outputs))
    passed = {output.passed for output in outputs if output.passed is not None}
    is_idle = asked.product != "rejects" and not share.has_rules() and None not in (o.passed for o in outputs)
    # Spark 4.1 is the first that can run Arrow code on some of a row's columns.
    if isinstance(rows, FrameRows) and (is_idle or (passed and hasattr(F, "arrow_udf"))):
        kept = rows.filtered(share.conditions())
        return _named(kept if is_idle else _beside(kept, asked, rows, share.columns(), outputs), outputs)
    columns = [(o.field.name, None if o.passed is None else rows.names[o.passed], o.arrow) for o in outputs]
    width = len(outputs) + (0 if vector is None else share.vector_length())
    schema = T.StructType([output.field for output in outputs])
    return rows.map(sorted({*share.columns(), *passed}), share.conditions(), Assemble(asked, columns, width), schema)


def _output(rows: Rows, field: Any, passed: int | None) -> _Output:
    if passed is None:
        (spark, arrow), metadata = to_spark(field.name, field.type), {}
    else:
        source, arrow = rows.field(passed)
        spark, metadata = source.dataType, source.metadata
    formula = (field.metadata or {}).get(_native.FORMULA_KEY.encode())
    comment = {"comment": formula.decode()} if formula else {}
    return _Output(T.StructField(field.name, spark, metadata=comment | metadata), passed, arrow)


def _vector(name: str, features: list[str], others: list[_Output]) -> _Output:
    from pyspark.ml.linalg import VectorUDT

    if not isinstance(name, str) or not name:
        raise RecipeError(f'`vector` is {name!r}. It is the name of the column to make, such as "features".')
    if any(other.field.name.lower() == name.lower() for other in others):
        raise RecipeError(f"There is already a column `{name}`. Give `vector` another name.")
    numeric = [{"idx": at, "name": feature} for at, feature in enumerate(features)]
    metadata = {
        "ml_attr": {"attrs": {"numeric": numeric}, "num_attrs": len(features)},
        "comment": f"a vector of {len(features)} features",
    }
    return _Output(T.StructField(name, VectorUDT(), metadata=metadata), None, None)


def _beside(frame: Any, asked: Transforming, rows: FrameRows, columns: list[int], outputs: list[_Output]) -> Any:
    """Adds the columns made, sending Python only those read.

    Each row gets a list of none or one, which `inline` unpacks. Unlike a filter on a result, that runs the function
    once, and Spark can't skip it, though it still moves later filters on other columns past it.
    """
    types = [output.field.dataType for output in outputs if output.passed is None] or [T.BooleanType()]
    made = T.StructType([T.StructField(*field) for field in zip(made_names(len(types)), types, strict=True)])
    sent, names = rows.crossing(columns)
    function = F.arrow_udf(ship(Beside(asked, names), pa.Array), T.ArrayType(made))  # type: ignore
    return frame.select("*", F.inline(function(*sent)))


def _named(frame: Any, outputs: list[_Output]) -> Any:
    made = iter(made_names(len(outputs)))
    sources = (next(made) if output.passed is None else f"c{output.passed}" for output in outputs)
    return frame.select(
        *(
            F.col(source).alias(o.field.name, metadata=o.field.metadata)
            for source, o in zip(sources, outputs, strict=True)
        )
    )
