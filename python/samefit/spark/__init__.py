"""samefit on Spark. A recipe's own methods take Spark DataFrames; this holds what has no local counterpart."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from samefit.spark.ml import Estimator, Model

__all__ = ["Estimator", "Files", "Model", "files"]


class Files(NamedTuple):
    """What `files` gives."""

    spark: Any
    location: str


def files(spark: Any, location: str | os.PathLike[str]) -> Files:
    """A file, folder, glob or Delta table that the executors read themselves, so no row comes through the JVM.

    A recipe takes it wherever it takes a Spark DataFrame, and gives a DataFrame back.
    """
    return Files(spark, os.fspath(location))


def __getattr__(name: str) -> Any:
    # `from samefit import *` imports this module, and mustn't import pyspark.
    if name in ("Estimator", "Model"):
        from samefit.spark import ml

        return getattr(ml, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
