"""The names that the package offers, but for the steps' functions."""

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
from samefit._online import Online, Server, serve
from samefit._recipe import Recipe
from samefit._reports import Explanation, Run, Summary
from samefit._shorthand import Step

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
    "Online",
    "Profile",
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
    "diff",
    "drift",
    "export",
    "from_sklearn",
    "from_spark",
    "load",
    "profile",
    "serve",
    "suggest",
    "validate",
]
