"""A function for each step. They only assemble what a recipe's YAML would hold: defaults and rules are the core's."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal

Step = dict[str, Any]
Names = str | Sequence[str]
Columns = Names | Mapping[str, Any] | None
"""A name, a list of names, or a selector. None means every column that the step suits."""
Invalid = Literal["error", "missing", "quarantine"]
Interpolation = Literal["linear", "inverted_cdf", "averaged_inverted_cdf"]


def given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def select(columns: Columns, *more: str, extras: bool | None = None) -> Step:
    """Keeps only these columns, in this order, then the target and kept columns."""
    chosen = [columns, *more] if more else columns
    return {"select": chosen if extras is None else {"columns": chosen, "extras": extras}}


def drop(columns: Columns, *more: str) -> Step:
    """Removes columns."""
    return {"drop": [columns, *more] if more else columns}


def rename(names: Mapping[str, str] | None = None, /, **more: str) -> Step:
    """Renames columns, as `{old: new}`."""
    return {"rename": {**(names or {}), **more}}


def cast(types: Mapping[str, str] | None = None, /, *, invalid: Invalid | None = None, **more: str) -> Step:
    """Changes types, as `{column: type}`."""
    return {"cast": {**(types or {}), **more}, **given(invalid=invalid)}


def filter(where: str, *, when: Literal["always", "fit"] | None = None, invalid: Invalid | None = None) -> Step:
    """Keeps the rows for which a Spark SQL condition is true."""
    return {"filter": where if when is None else {"where": where, "when": when}, **given(invalid=invalid)}


def derive(expressions: Mapping[str, str] | None = None, /, *, invalid: Invalid | None = None, **more: str) -> Step:
    """Adds or replaces columns, as `{name: Spark SQL expression}`. Later entries see earlier ones."""
    return {"derive": {**(expressions or {}), **more}, **given(invalid=invalid)}


def require(
    where: str | None = None,
    *,
    present: Columns = None,
    when: Literal["always", "fit"] | None = None,
    invalid: Literal["error", "quarantine"] | None = None,
) -> Step:
    """A rule, as a Spark SQL condition, that every row must meet, or columns that must be `present`."""
    return {"require": given(**locals())}


def drop_missing(
    columns: Columns,
    *,
    how: Literal["any", "all"] | None = None,
    min_present: int | None = None,
    when: Literal["always", "fit"] | None = None,
) -> Step:
    """Drops rows that have gaps in these columns."""
    return {"drop_missing": given(**locals())}


def drop_columns(columns: Columns = None, *, missing_above: float | None = None, constant: bool | None = None) -> Step:
    """Drops the columns that were mostly missing, or constant, at fit."""
    return {"drop_columns": given(**locals())}


def flag_missing(columns: Columns = None) -> Step:
    """Adds `<column>_missing`."""
    return {"flag_missing": given(**locals())}


def impute(
    columns: Columns = None,
    *,
    strategy: Literal["median", "mean", "mode", "constant", "expression", "forest"] | None = None,
    value: Any = None,
    expr: str | None = None,
    using: Columns = None,
    by: Names | None = None,
    interpolation: Interpolation | None = None,
    truncate: bool | None = None,
    indicator: bool | None = None,
    suffix: str | None = None,
    invalid: Invalid | None = None,
) -> Step:
    """Fills missing values. By default, numbers take the median and other columns the mode."""
    return {"impute": given(**locals())}


def log(
    columns: Columns = None,
    *,
    kind: Literal["ln", "log10", "log2", "log1p", "signed"] | None = None,
    base: float | None = None,
    infinite: bool | None = None,
    suffix: str | None = None,
    invalid: Invalid | None = None,
) -> Step:
    """Takes logarithms, natural ones by default."""
    return {"log": given(**locals())}


def power(
    columns: Columns = None,
    *,
    method: Literal["yeo_johnson", "box_cox"] | None = None,
    suffix: str | None = None,
    invalid: Invalid | None = None,
) -> Step:
    """Raises values to the power that makes them most like a normal distribution. It doesn't standardise."""
    return {"power": given(**locals())}


def clip(
    columns: Columns = None,
    *,
    min: float | None = None,
    max: float | None = None,
    quantiles: Sequence[float | None] | None = None,
    suffix: str | None = None,
    invalid: Invalid | None = None,
) -> Step:
    """Moves values beyond `min` and `max`, or beyond two quantiles of the fit, to those limits."""
    return {"clip": given(**locals())}


def scale(
    columns: Columns = None,
    *,
    method: Literal["standard", "minmax", "robust", "maxabs"] | None = None,
    center: bool | None = None,
    divide: bool | None = None,
    ddof: int | None = None,
    range: Sequence[float] | None = None,
    quantiles: Sequence[float] | None = None,
    interpolation: Interpolation | None = None,
    unit_variance: bool | None = None,
    constant: Literal["shift", "middle"] | None = None,
    arithmetic: Literal["divide", "multiply", "line"] | None = None,
    suffix: str | None = None,
    invalid: Invalid | None = None,
) -> Step:
    """Computes `(x - centre) / spread`, by default with the mean and the population's deviation."""
    return {"scale": given(**locals())}


def quantile(
    columns: Columns = None,
    *,
    output: Literal["uniform", "normal"] | None = None,
    count: int | None = None,
    ends: Literal["plain", "sklearn"] | None = None,
    suffix: str | None = None,
    invalid: Invalid | None = None,
) -> Step:
    """Replaces each value with its rank among the fit's, from 0 to 1 or as a normal value."""
    return {"quantile": given(**locals())}


def bin(
    columns: Columns = None,
    *,
    edges: Sequence[float] | None = None,
    labels: Sequence[Any] | None = None,
    count: int | None = None,
    method: Literal["quantile", "uniform"] | None = None,
    interpolation: Interpolation | None = None,
    missing_bin: bool | None = None,
    suffix: str | None = None,
    invalid: Invalid | None = None,
) -> Step:
    """Puts numbers into bins: between `edges`, or `count` of them. An edge belongs to the bin above it."""
    return {"bin": given(**locals())}


def cyclic(
    columns: Columns = None, *, period: float, suffix: str | None = None, invalid: Invalid | None = None
) -> Step:
    """Replaces a place in a cycle with `<column>_sin` and `<column>_cos`."""
    return {"cyclic": given(**locals())}


def lump(
    columns: Columns = None,
    *,
    min_count: int | None = None,
    max_levels: int | None = None,
    coverage: float | None = None,
    suffix: str | None = None,
    invalid: Invalid | None = None,
) -> Step:
    """Makes rare and unseen levels `other`."""
    return {"lump": given(**locals())}


def frequency(columns: Columns = None, *, suffix: str | None = None, invalid: Invalid | None = None) -> Step:
    """Replaces each level with its share of the fit's rows."""
    return {"frequency": given(**locals())}


def hash(columns: Columns = None, *, buckets: int, suffix: str | None = None, invalid: Invalid | None = None) -> Step:
    """Replaces each level with the number of a bucket."""
    return {"hash": given(**locals())}


def one_hot(
    columns: Columns = None,
    *,
    levels: Sequence[Any] | None = None,
    codes: bool | None = None,
    min_count: int | None = None,
    min_share: float | None = None,
    max_levels: int | None = None,
    ties: Literal["first", "last"] | None = None,
    coverage: float | None = None,
    missing: Literal["last", "level"] | None = None,
    drop: Literal["none", "first", "last", "if_binary"] | Mapping[str, Any] | None = None,
    unseen: Literal["zeros", "error", "drop", "ignore", "column"] | None = None,
    names: Literal["plain", "sklearn"] | None = None,
    suffix: str | None = None,
    invalid: Invalid | None = None,
) -> Step:
    """Gives a 0 or 1 column for each level."""
    return {"one_hot": given(**locals())}


def ordinal(
    columns: Columns = None,
    *,
    order: Literal["value", "descending", "frequency", "rarity"] | Sequence[Any] | None = None,
    unseen: int | Literal["next", "missing", "error", "drop"] | None = None,
    missing: Literal["stay", "stay_if_seen", "level", "unseen"] | None = None,
    missing_code: int | None = None,
    min_count: int | None = None,
    min_share: float | None = None,
    max_levels: int | None = None,
    ties: Literal["first", "last"] | None = None,
    suffix: str | None = None,
    invalid: Invalid | None = None,
) -> Step:
    """Numbers the levels from 0."""
    return {"ordinal": given(**locals())}


Features = Mapping[str, Mapping[str, Any]]
"""Each new column's name, with its function and frame, as in `{"spent": {"sum": "amount", "span": "30d"}}`."""
Pairs = Names | Mapping[str, str]
Ties = Literal["error", "any"]


def window(
    *, by: Names, order_by: Names, features: Features, ties: Ties | None = None, invalid: Invalid | None = None
) -> Step:
    """Adds features from each row's entity's past."""
    return {"window": given(by=by, order_by=order_by, features=features, ties=ties, invalid=invalid)}


def fill(
    columns: Columns = None,
    *,
    by: Names,
    order_by: Names,
    method: Literal["forward", "backward", "linear"] | None = None,
    limit: int | str | None = None,
    ties: Ties | None = None,
    suffix: str | None = None,
    invalid: Invalid | None = None,
) -> Step:
    """Fills gaps from the same entity's other rows."""
    options = given(method=method, limit=limit, ties=ties, suffix=suffix, invalid=invalid)
    return {"fill": {**given(columns=columns, by=by, order_by=order_by), **options}}


def complete(
    *, by: Names, time: str, every: str | int, until: Literal["last", "as_of"] | None = None, limit: int | None = None
) -> Step:
    """Adds a row for each period in which an entity has none."""
    return {"complete": given(by=by, time=time, every=every, until=until, limit=limit)}


def aggregate(
    *,
    by: Names,
    features: Features,
    time: Names | None = None,
    ties: Ties | None = None,
    invalid: Invalid | None = None,
) -> Step:
    """Gives one row for each key. With `time`, each call gives `as_of`."""
    return {"aggregate": given(by=by, time=time, features=features, ties=ties, invalid=invalid)}


def join(table: str, *, by: Pairs, columns: Pairs | None = None) -> Step:
    """Adds columns from the one row of `table` that has the same key."""
    return {"join": given(table=table, by=by, columns=columns)}


def asof_join(
    table: str,
    *,
    by: Pairs,
    time: str | Mapping[str, str],
    columns: Pairs | None = None,
    tolerance: str | float | None = None,
    known_at: str | None = None,
    ties: Ties | None = None,
) -> Step:
    """Adds columns from the latest row of `table` at or before each row's time."""
    options = given(columns=columns, tolerance=tolerance, known_at=known_at, ties=ties)
    return {"asof_join": {"table": table, "by": by, "time": time, **options}}


def target_encode(
    columns: Columns = None,
    *,
    smooth: Literal["auto"] | float | None = None,
    folds: int | None = None,
    folds_by: str | None = None,
    target_type: Literal["number", "classes"] | None = None,
    suffix: str | None = None,
    invalid: Invalid | None = None,
) -> Step:
    """Replaces each level with the target's mean in its rows. Training rows get out-of-fold values."""
    return {"target_encode": given(**locals())}


def call(
    function: str,
    columns: Columns = None,
    *,
    outputs: Mapping[str, str],
    format: Literal["numpy", "pandas", "arrow"] | None = None,
) -> Step:
    """Runs the batch function that is passed under this name in `functions=`."""
    return {"call": given(**locals())}


def include(
    recipe: str | os.PathLike[str], params: Mapping[str, Any] | None = None, *, invalid: Invalid | None = None
) -> Step:
    """Puts another file's steps here, with `params` for each `${name}` in it."""
    return {"include": given(recipe=os.fspath(recipe), params=params, invalid=invalid)}
