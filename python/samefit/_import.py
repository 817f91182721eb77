"""Reads a fitted scikit-learn or Spark ML pipeline into plain data. The core turns that into steps."""

from __future__ import annotations

import json
import math
import os
import sys
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from samefit import _native
from samefit._errors import ImportNote
from samefit._fitted import Fitted
from samefit._frames import adapt, is_on_spark
from samefit._recipe import Recipe

Stage = dict[str, Any]

_ENCODER = "categories categories_ handle_unknown min_frequency max_categories _infrequent_indices"
_SKLEARN = {
    "Binarizer": "threshold",
    "ColumnTransformer": "sparse_output_",
    "FunctionTransformer": "func kw_args validate",
    "KBinsDiscretizer": "dtype n_bins encode strategy quantile_method bin_edges_",
    "MaxAbsScaler": "clip scale_",
    "MinMaxScaler": "clip feature_range scale_ min_ data_min_",
    "MissingIndicator": "missing_values error_on_new sparse features_",
    "OneHotEncoder": f"{_ENCODER} drop drop_idx_ sparse_output",
    "OrdinalEncoder": f"{_ENCODER} unknown_value encoded_missing_value",
    "PowerTransformer": "method standardize lambdas_ _scaler",
    "QuantileTransformer": "n_quantiles output_distribution quantiles_",
    "RobustScaler": "with_centering with_scaling quantile_range unit_variance center_ scale_",
    "SimpleImputer": "missing_values strategy keep_empty_features statistics_ indicator_ _fill_dtype",
    "StandardScaler": "with_mean with_std mean_ scale_",
    "TargetEncoder": "categories categories_ smooth cv target_type_ classes_ target_mean_ encodings_",
}
_SPARK = {
    "MaxAbsScalerModel": "maxAbs",
    "MinMaxScalerModel": "originalMin originalMax",
    "OneHotEncoderModel": "categorySizes",
    "RobustScalerModel": "median range",
    "StandardScalerModel": "mean std",
    "StringIndexerModel": "labelsArray",
}


def from_sklearn(fitted: Any, *, columns: Sequence[str] | None = None, target: str | None = None) -> Fitted:
    """A fitted scikit-learn transformer or pipeline, as a fit that gives the same features.

    `columns` names the inputs of one that was fitted on an array. `target` names the label that a `TargetEncoder`
    learned from, for fitting the recipe again. An `ImportNote` says what is left out or assumed.
    """
    steps = list(_steps("", fitted))
    estimator = _stage(*steps.pop()) if len(steps) > 1 and _is_estimator(steps[-1][1]) else None
    pipeline = {
        "class": "sklearn.pipeline.Pipeline",
        "name": "",
        "values": {"names": _names(steps, columns), "final_estimator": estimator},
        "stages": [_sklearn_stage(name, step) for name, step in steps],
    }
    names = None if columns is None else [str(name) for name in columns]
    return _noted(*_native.from_sklearn(json.dumps(pipeline), names, target))


def from_spark(model: Any, *, like: Any = None, vector: str | None = None) -> Fitted:
    """A fitted Spark ML pipeline or stage, or the folder that it was saved in, as a fit that gives the same features.

    `like` is a table with the types that the model was fitted on, which Spark doesn't record. `vector` is the column
    whose entries are the features: by default the final estimator's, or else the last vector. An `ImportNote` says
    what is left out or assumed.
    """
    if is_on_spark(like):
        import pyarrow as pa

        from samefit.spark._types import to_arrow

        like = pa.schema([(field.name, to_arrow(field.dataType)) for field in like.schema]).empty_table()
    table = None if like is None else adapt(like, Recipe()._native).data
    is_saved = isinstance(model, str | os.PathLike)
    given = os.fspath(model) if is_saved else json.dumps(_spark_stage(model))
    return _noted(*_native.from_spark(given, is_saved, table, vector, _native.Limits()))


def _noted(fitted: _native.Fitted, notes: list[str]) -> Fitted:
    if notes:
        warnings.warn("\n".join(notes), ImportNote, stacklevel=3)
    return Fitted(fitted)


def _kind(thing: object, package: str) -> str:
    """The name of its class if the package defines that very class, as a subclass may do anything."""
    return type(thing).__name__ if type(thing).__module__.startswith(f"{package}.") else ""


def _stage(name: str, thing: object, values: Mapping[str, Any] | None = None, stages: Sequence[Stage] = ()) -> Stage:
    kind = thing if isinstance(thing, str) else f"{type(thing).__module__}.{type(thing).__name__}"
    return {"class": kind, "name": name, "values": _plain(values or {}), "stages": stages}


def _plain(value: Any) -> Any:
    """What JSON can hold. Anything else is described, for the core to refuse."""
    if isinstance(value, float) and not math.isfinite(value) or type(value).__name__ == "NAType":
        return {"float": str(value) if isinstance(value, float) else "nan"}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [_plain(item) for item in value]
    if hasattr(value, "toArray"):
        return _plain(value.toArray())
    if isinstance(value, type):
        return value.__name__
    if hasattr(value, "tolist") and value.dtype.kind in "biufOU":
        return _plain(value.tolist())
    if _kind(value, "sklearn") in _SKLEARN:
        return _sklearn_stage("", value)
    return {"object": repr(value)}


def _path(outer: str, name: str) -> str:
    """As in `get_params`."""
    return f"{outer}__{name}" if outer else name


def _steps(path: str, step: Any) -> Iterator[tuple[str, Any]]:
    if _kind(step, "sklearn") == "Pipeline":
        for name, inner in step.steps:
            yield from _steps(_path(path, name), inner)
    else:
        yield path, "passthrough" if step is None else step


def _is_estimator(step: Any) -> bool:
    return not hasattr(step, "steps") and (hasattr(step, "predict") or hasattr(step, "fit_predict"))


def _names(steps: list[tuple[str, Any]], columns: Sequence[str] | None) -> list[str] | None:
    """None if scikit-learn can't name the features, as for a function that has no `feature_names_out`."""
    transformers = [step for _, step in steps if not isinstance(step, str)]
    try:
        names = None if hasattr(transformers[0], "feature_names_in_") else columns
        for transformer in transformers:
            names = transformer.get_feature_names_out(names)
    except (AttributeError, IndexError, ValueError):
        return None
    return None if names is None else [str(name) for name in names]


def _sklearn_stage(path: str, step: Any) -> Stage:
    kind = _kind(step, "sklearn")
    if kind == "Pipeline":
        return _stage(path, step, None, [_sklearn_stage(name, inner) for name, inner in _steps(path, step)])
    keys = f"n_features_in_ feature_names_in_ {_SKLEARN.get(kind, '')}".split()
    values = {key: getattr(step, key) for key in keys if hasattr(step, key)}
    values["float32"] = any(str(getattr(value, "dtype", None)) == "float32" for value in values.values())
    if "_fill_dtype" in values:
        values["float32"] = values.pop("_fill_dtype") == "float32"
    if function := values.get("func"):
        name = getattr(function, "__name__", type(function).__name__)
        values["func"] = f"numpy.{name}" if getattr(sys.modules["numpy"], name, None) is function else name
    return _stage(path, step, values, list(_branches(path, kind, step)))


def _branches(path: str, kind: str, step: Any) -> Iterator[Stage]:
    if kind == "FeatureUnion":
        branches = [(name, inner, None) for name, inner in step.transformer_list]
    elif kind == "ColumnTransformer":
        fitted = getattr(step, "transformers_", [])
        branches = [(name, inner, step._transformer_to_input_indices[name]) for name, inner, _ in fitted]
    else:
        return
    for name, inner, positions in branches:
        if inner != "drop" and (positions is None or len(positions)):
            stage = _sklearn_stage(_path(path, name), inner)
            stage["values"] |= _plain({"positions": positions, "weight": (step.transformer_weights or {}).get(name)})
            yield stage


def _spark_stage(stage: Any) -> Stage:
    """From attributes alone: `save` writes to the cluster's storage, and Spark Connect has no JVM to ask."""
    kind, uid = _kind(stage, "pyspark.ml"), getattr(stage, "uid", "")
    if kind == "PipelineModel":
        return _stage(uid, stage, None, [_spark_stage(inner) for inner in stage.stages])
    values = {p.name: stage.getOrDefault(p) for p in getattr(stage, "params", []) if stage.isDefined(p)}
    if kind == "ImputerModel":
        values["data"] = stage.surrogateDF.first().asDict()
    else:
        values["data"] = {key: getattr(stage, key) for key in _SPARK.get(kind, "").split()}
    return _stage(uid, stage, values)
