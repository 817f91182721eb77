"""A recipe as a scikit-learn transformer."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_array, check_consistent_length, check_is_fitted, column_or_1d, validate_data

from samefit import _native
from samefit._arrays import from_numbers, to_matrix
from samefit._errors import DataError, RecipeError
from samefit._fitted import Fitted
from samefit._frames import Frame, adapt, is_a
from samefit._given import Given, adapt_given, functions_of
from samefit._recipe import Recipe

__all__ = ["Transformer"]

_LABEL = "__label__"
"""What `y` is called where the recipe needs a target and names none."""


class Transformer(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Gives a recipe's features, for every row: it never drops one, and `when: fit` only keeps rows out of the fit.

    An array's columns are named x0, x1 and so on. Each step's options are parameters, such as `impute__strategy`; a
    second step of a kind is `impute_2`. `given` holds what calls take beside their input, such as `functions` and
    `tables`. After a fit, `fitted_` is the `Fitted`.
    """

    def __init__(self, recipe: Recipe | None = None, *, sparse: bool = False, given: Given | None = None) -> None:
        self.recipe = recipe
        self.sparse = sparse
        self.given = given

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        params: dict[str, Any] = super().get_params(deep=False)
        if deep and isinstance(self.recipe, Recipe):
            for label, name, options in _tunable(self.recipe.to_dict()):
                params |= {f"{label}__{option}": options.get(option) for option in _options()[name]}
        return params

    def set_params(self, **params: Any) -> Transformer:
        """Setting a step's option to None restores its default."""
        super().set_params(**{key: value for key, value in params.items() if "__" not in key})
        tuned = {key: value for key, value in params.items() if "__" in key}
        if unknown := tuned.keys() - self.get_params().keys():
            raise ValueError(
                f"Invalid parameters {sorted(unknown)}. Valid parameters are: {sorted(self.get_params())}."
            )
        if tuned and self.recipe is not None:
            written = self.recipe.to_dict()
            for label, name, options in _tunable(written):
                options |= {o: tuned[f"{label}__{o}"] for o in _options()[name] if f"{label}__{o}" in tuned}
                for option in [option for option, value in options.items() if value is None]:
                    del options[option]
            self.recipe = Recipe.from_dict(written)
        return self

    def fit(self, X: Any, y: Any = None) -> Transformer:
        self._fit(X, y)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """As in scikit-learn, `target_encode` gives out-of-fold values here, and the whole fit's in `transform`."""
        return self._features(*self._fit(X, y))

    def transform(self, X: Any) -> Any:
        check_is_fitted(self)
        recipe = self.fitted_.recipe
        frame = self._frame(self._checked(X, reset=False), recipe)
        return self._features(frame, self.fitted_._native.job(frame.data, *self._call(recipe), True))

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        check_is_fitted(self)
        names = self.fitted_.feature_names
        if input_features is not None:
            if len(input_features) != self.n_features_in_:
                raise ValueError(
                    f"input_features should have length equal to number of features ({self.n_features_in_})"
                )
            if hasattr(self, "feature_names_in_"):
                if list(input_features) != list(self.feature_names_in_):
                    raise ValueError("input_features is not equal to feature_names_in_")
            else:
                given = {f"x{at}": name for at, name in enumerate(input_features)}
                names = [given.get(head, head) + mark + tail for head, mark, tail in (n.partition("_") for n in names)]
        return np.asarray(names, dtype=object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        return tags

    def _fit(self, X: Any, y: Any) -> tuple[Frame, _native.Job]:
        written = (self.recipe or Recipe()).to_dict()
        X = self._checked(X, reset=True)
        if written.get("target") is None and any("target_encode" in step for step in written["steps"]):
            written["target"] = _LABEL
        recipe = Recipe.from_dict(written)
        target = written.get("target")
        name = target["name"] if isinstance(target, Mapping) else target
        frame = self._frame(X, recipe)
        if y is not None and name is not None and isinstance(frame.data, _native.Table):
            check_consistent_length(X, y)
            if not self._has_target(frame.data, recipe, name):
                frame.data = frame.data.with_column(name, _column(name, column_or_1d(y, warn=True), recipe))
        fitted, job = recipe._native.fit_with_job(frame.data, *self._call(recipe), False)
        self.fitted_ = Fitted(fitted)
        return frame, job

    def _has_target(self, table: _native.Table, recipe: Recipe, name: str) -> bool:
        """Whether the table holds the target, or the recipe makes it."""
        try:
            recipe._native.check(table, *self._call(recipe))
        except RecipeError as error:
            return all(problem.column != name for problem in (error, *error.others))
        return True

    def _call(self, recipe: Recipe) -> tuple[Any, _native.Limits]:
        given = self.given or {}
        return adapt_given(given, recipe._native), _native.Limits(functions=functions_of(given))

    def _checked(self, X: Any, reset: bool) -> Any:
        """A table's columns match by name, so only an array is held to the fit's width."""
        by_name = _is_table(X) and (reset or hasattr(self, "feature_names_in_"))
        checked = X if by_name else check_array(X, dtype=None, ensure_all_finite=False)
        if reset or not by_name:
            validate_data(self, X if _is_table(X) else checked, reset=reset, skip_check_array=True)
        return checked

    def _frame(self, X: Any, recipe: Recipe) -> Frame:
        if _is_table(X):
            return adapt(X, recipe._native)
        names = list(getattr(self, "feature_names_in_", [f"x{at}" for at in range(X.shape[1])]))
        columns = [_column(name, values, recipe) for name, values in zip(names, X.T, strict=True)]
        return adapt(_native.Table.from_columns(names, columns, len(X)), recipe._native)

    def _features(self, frame: Frame, job: _native.Job) -> Any:
        job.every_row, (_, limits) = True, self._call(self.fitted_.recipe)
        if not job.keeps_rows():
            raise DataError("The recipe gives other rows than it takes, and a transformer can't.")
        wanted = getattr(self, "_sklearn_output_config", {}).get("transform", get_config()["transform_output"])
        columns = self.fitted_.explain()["columns"] if wanted != "default" else []
        if any(c["role"] == "feature" and c["type"] not in ("float", "integer", "boolean") for c in columns):
            run = frame.run(job, limits, keeps_rejects=False)
            if run.summary.rows_out != run.summary.rows_in:
                raise DataError("The recipe drops rows, and a transformer can't. Give that step `when: fit`.")
            return run.output
        return to_matrix(job, limits, "sparse" if self.sparse else "F", "float64", target=False)[0]


def _is_table(X: Any) -> bool:
    if is_a(X, "pandas", "DataFrame"):
        return all(isinstance(name, str) for name in X.columns)
    return hasattr(X, "__arrow_c_stream__") and len(getattr(X, "shape", (0, 0))) == 2


def _column(name: str, values: Any, recipe: Recipe) -> _native.Column:
    if values.dtype.kind in "biuf":
        return from_numbers(values)
    return _native.Column.from_objects(name, list(values), recipe._native)


@cache
def _options() -> dict[str, list[str]]:
    """The options of each step that has named ones."""
    steps = json.loads(_native.recipe_schema())["properties"]["steps"]["items"]["properties"]
    forms = {name: schema.get("anyOf", [schema])[0] for name, schema in steps.items()}
    return {name: list(form["properties"]) for name, form in forms.items() if "properties" in form}


def _tunable(written: dict[str, Any]) -> Iterator[tuple[str, str, dict[str, Any]]]:
    """Each such step's label, name and options. Changing the options changes `written`."""
    seen: Counter[str] = Counter()
    written["steps"] = [{step: None} if isinstance(step, str) else step for step in written["steps"]]
    for step in written["steps"]:
        for name in step.keys() & _options().keys():
            seen[name] += 1
            if not isinstance(step[name], dict):
                step[name] = {} if step[name] is None else {"columns": step[name]}
            yield name if seen[name] == 1 else f"{name}_{seen[name]}", name, step[name]
