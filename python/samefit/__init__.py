"""Data preparation for machine learning: one recipe, fitted once, the same numbers everywhere."""

import importlib

from samefit import _steps, spark, store
from samefit._diff import Difference, diff
from samefit._errors import (
    DataError,
    Error,
    FileError,
    FittedFileError,
    FunctionError,
    ImportNote,
    InvalidValueError,
    LateEventError,
    LossWarning,
    RecipeError,
    StateError,
    UnseenWarning,
)
from samefit._export import export
from samefit._fitted import Fitted, load
from samefit._import import from_sklearn, from_spark
from samefit._inspect import Inspection, Profile, Suggestion, compare, drift, profile, suggest, validate
from samefit._native import VERSION
from samefit._online import Online, Server, serve
from samefit._recipe import Recipe
from samefit._reports import Explanation, Run, Summary
from samefit._shorthand import Step
from samefit._steps import *  # noqa: F403

__version__ = VERSION

__all__ = [
    "DataError",
    "Difference",
    "Error",
    "Explanation",
    "FileError",
    "Fitted",
    "FittedFileError",
    "FunctionError",
    "ImportNote",
    "Inspection",
    "InvalidValueError",
    "LateEventError",
    "LossWarning",
    "Profile",
    "Online",
    "Recipe",
    "RecipeError",
    "Run",
    "Server",
    "StateError",
    "Step",
    "Suggestion",
    "Summary",
    "UnseenWarning",
    "compare",
    "drift",
    "diff",
    "export",
    "from_sklearn",
    "from_spark",
    "load",
    "profile",
    "serve",
    "spark",
    "suggest",
    "validate",
    "store",
    "spark",
    "suggest",
    "validate",
]
__all__ += _steps.__all__


def __getattr__(name: str) -> object:
    """`sf.sklearn` imports scikit-learn, so it waits to be asked for."""
    if name == "sklearn":
        return importlib.import_module("samefit.sklearn")
    raise AttributeError(f"module 'samefit' has no attribute {name!r}")
