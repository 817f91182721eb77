"""A recipe as a stage of a Spark ML pipeline."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from pyspark import ml
from pyspark.ml.param import Param, Params
from pyspark.ml.util import DefaultParamsReadable, DefaultParamsWritable

from samefit._errors import RecipeError
from samefit._fitted import Fitted
from samefit._given import Beside
from samefit._recipe import Recipe

if TYPE_CHECKING:
    from typing_extensions import Unpack

Functions = Mapping[str, Callable[[Any], Any]] | None


def _recipe_text(recipe: Recipe | str) -> str:
    """Spark saves parameters as JSON."""
    return json.dumps(recipe.to_dict()) if isinstance(recipe, Recipe) else recipe


def _param(name: str, doc: str, convert: Any = None) -> Param[Any]:
    return Param(Params._dummy(), name, doc, convert)


class _Stage(Params, DefaultParamsReadable[Any], DefaultParamsWritable):
    vector = _param("vector", "the column that holds the features as a vector, or None for a column each")
    functions: Functions
    """Those that `call` steps name. Code isn't saved, so set them again on a stage that was loaded."""
    given: Beside
    """`history`, `tables` and `as_of`, which aren't saved either."""


class Estimator(ml.Estimator["Model"], _Stage):
    """Fits a recipe. `recipe` is a parameter, so a `CrossValidator` can choose among several."""

    recipe = _param("recipe", "the samefit recipe", _recipe_text)

    def __init__(
        self,
        recipe: Recipe | None = None,
        vector: str | None = "features",
        functions: Functions = None,
        **given: Unpack[Beside],
    ) -> None:
        super().__init__()
        self.functions, self.given = functions, given
        self._set(vector=vector)
        if recipe is not None:
            self._set(recipe=recipe)

    def _fit(self, dataset: Any) -> Model:
        if not self.isSet(self.recipe):
            raise RecipeError("This Estimator has no recipe. Give it one: `sf.spark.Estimator(recipe)`.")
        recipe = Recipe.from_dict(json.loads(self.getOrDefault(self.recipe)))
        if any("target_encode" in step for step in recipe.to_dict()["steps"]):
            raise RecipeError(
                "A Spark ML pipeline transforms its training rows as it does new ones, so `target_encode` would give "
                "each its own label. Train on what `recipe.fit_transform(frame, vector=...)` gives instead."
            )
        fitted = recipe.fit(dataset, functions=self.functions, **self.given)
        return Model(fitted, self.getOrDefault(self.vector), self.functions, **self.given)


class Model(ml.Model, _Stage):
    """A fitted recipe as a stage, wherever it was fitted."""

    fittedFile = _param("fittedFile", "the text of the samefit fitted file")

    def __init__(
        self,
        fitted: Fitted | None = None,
        vector: str | None = "features",
        functions: Functions = None,
        **given: Unpack[Beside],
    ) -> None:
        super().__init__()
        self.functions, self.given = functions, given
        self._set(vector=vector)
        if fitted is not None:
            self._set(fittedFile=fitted.to_json())

    @property
    def fitted(self) -> Fitted:
        """For saving, explaining, or serving without Spark."""
        return Fitted.from_json(self.getOrDefault(self.fittedFile))

    def _transform(self, dataset: Any) -> Any:
        return self.fitted.transform(
            dataset, vector=self.getOrDefault(self.vector), functions=self.functions, **self.given
        )
