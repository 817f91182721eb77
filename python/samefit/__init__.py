"""Data preparation for machine learning: one recipe, fitted once, the same numbers everywhere."""

from samefit import spark
from samefit._errors import DataError, Error, FileError, FittedFileError, InvalidValueError, LossWarning, RecipeError
from samefit._fitted import Fitted, load
from samefit._native import VERSION
from samefit._recipe import Recipe
from samefit._reports import Explanation, Run, Summary
from samefit._steps import (
    Step,
    aggregate,
    asof_join,
    cast,
    complete,
    derive,
    drop,
    drop_columns,
    drop_missing,
    fill,
    filter,
    flag_missing,
    frequency,
    hash,
    impute,
    join,
    log,
    lump,
    one_hot,
    ordinal,
    rename,
    require,
    scale,
    select,
    window,
)

__version__ = VERSION

__all__ = [
    "DataError",
    "Error",
    "Explanation",
    "FileError",
    "Fitted",
    "FittedFileError",
    "InvalidValueError",
    "LossWarning",
    "Recipe",
    "RecipeError",
    "Run",
    "Step",
    "Summary",
    "aggregate",
    "asof_join",
    "cast",
    "complete",
    "derive",
    "drop",
    "drop_columns",
    "drop_missing",
    "fill",
    "filter",
    "flag_missing",
    "frequency",
    "hash",
    "impute",
    "join",
    "load",
    "log",
    "lump",
    "one_hot",
    "ordinal",
    "rename",
    "require",
    "scale",
    "select",
    "spark",
    "window",
]
