"""A function for each step. They only assemble what a recipe's YAML would hold: defaults and rules are the core's."""

# Written by scripts/write_reference.py from the steps' source.

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from samefit._shorthand import (
    Columns,
    Invalid,
    Step,
    cast,
    derive,
    drop,
    filter,
    flag_missing,
    given,
    include,
    rename,
    require,
    select,
)

__all__ = [
    "aggregate",
    "asof_join",
    "bin",
    "call",
    "cast",
    "clip",
    "complete",
    "cyclic",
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
    "include",
    "join",
    "log",
    "lump",
    "one_hot",
    "ordinal",
    "power",
    "quantile",
    "rename",
    "require",
    "scale",
    "select",
    "target_encode",
    "window",
]


def drop_missing(
    columns: Columns,
    *,
    how: Literal["any", "all"] | None = None,
    min_present: int | None = None,
    when: Literal["always", "fit"] | None = None,
    invalid: Invalid | None = None,
) -> Step:
    """Drops rows that have gaps in these columns."""
    return {"drop_missing": given(**locals())}


def drop_columns(
    columns: Columns = None,
    *,
    missing_above: float | None = None,
    constant: bool | None = None,
    invalid: Invalid | None = None,
) -> Step:
    """Drops the columns that told little at fit. The summary names them. It needs at least one of its options."""
    return {"drop_columns": given(**locals())}


def impute(
    columns: Columns = None,
    *,
    strategy: Literal["mean", "median", "mode", "constant", "expression", "forest"] | None = None,
    value: Any = None,
    expr: Any = None,
    using: Columns = None,
    by: str | Sequence[str] | None = None,
    interpolation: Literal["linear", "inverted_cdf", "averaged_inverted_cdf"] | None = None,
    truncate: bool | None = None,
    indicator: bool | None = None,
    suffix: str | None = None,
    invalid: Invalid | None = None,
) -> Step:
    """Fills missing values. Every column learns from the step's input, so their order doesn't matter."""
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
    """Takes logarithms. A value outside the domain is invalid."""
    return {"log": given(**locals())}


def power(
    columns: Columns = None,
    *,
    method: Literal["yeo_johnson", "box_cox"] | None = None,
    suffix: str | None = None,
    invalid: Invalid | None = None,
) -> Step:
    """Raises values to the power that makes them most like a normal distribution. It doesn't standardise: follow
    it with `scale`. The exponent is the most likely one, held back where it would overflow or make
    different values equal. Past 32,768 distinct values, it comes from a sample."""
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
    """Moves values that lie beyond a limit to that limit. Give `min`, `max` or both, or else `quantiles`."""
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
    interpolation: Literal["linear", "inverted_cdf", "averaged_inverted_cdf"] | None = None,
    unit_variance: bool | None = None,
    constant: Literal["shift", "middle"] | None = None,
    arithmetic: Literal["divide", "multiply", "line"] | None = None,
    suffix: str | None = None,
    invalid: Invalid | None = None,
) -> Step:
    """Computes `(x - centre) / spread`. A spread of 0 counts as 1, so a constant column becomes 0."""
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
    """Replaces each value with its rank among the fit's, which evens out any distribution. Tied values take their
    middle rank, but the smallest value and anything below it give 0, and the largest and anything above it
    1. Past 32,768 distinct values, the ranks come from a sample."""
    return {"quantile": given(**locals())}


def bin(
    columns: Columns = None,
    *,
    edges: Sequence[float] | None = None,
    labels: Sequence[Any] | None = None,
    count: int | None = None,
    method: Literal["quantile", "uniform"] | None = None,
    interpolation: Literal["linear", "inverted_cdf", "averaged_inverted_cdf"] | None = None,
    missing_bin: bool | None = None,
    suffix: str | None = None,
    invalid: Invalid | None = None,
) -> Step:
    """Puts numbers into bins, numbered from 0. A bin holds its lower edge but not its upper one, and the first and
    last are open-ended. Give `edges` or `count`."""
    return {"bin": given(**locals())}


def cyclic(
    columns: Columns = None, *, period: float, suffix: str | None = None, invalid: Invalid | None = None
) -> Step:
    """Replaces a place in a cycle, such as an hour or a bearing, with `<column>_sin` and `<column>_cos`, so that
    the end of the cycle lies next to its start. Quarter turns give exactly 0, 1 or -1."""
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
    """Makes rare and unseen levels `other`. The result is text, and missing stays missing. A level stays if it
    meets every option given, and at least one is needed."""
    return {"lump": given(**locals())}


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
    """Gives a 0 or 1 column for each level, `<column>_<level>`, in rising order; then `_other` if levels were
    lumped, and `_missing` if the fit saw a gap."""
    return {"one_hot": given(**locals())}


def ordinal(
    columns: Columns = None,
    *,
    order: Literal["value", "descending", "frequency", "rarity"] | Sequence[Any] | None = None,
    unseen: Literal["next", "missing", "error", "drop"] | int | None = None,
    missing: Literal["stay", "stay_if_seen", "level", "unseen"] | None = None,
    missing_code: int | None = None,
    min_count: int | None = None,
    min_share: float | None = None,
    max_levels: int | None = None,
    ties: Literal["first", "last"] | None = None,
    suffix: str | None = None,
    invalid: Invalid | None = None,
) -> Step:
    """Numbers the levels from 0. Missing stays missing."""
    return {"ordinal": given(**locals())}


def frequency(columns: Columns = None, *, suffix: str | None = None, invalid: Invalid | None = None) -> Step:
    """Replaces each level with its share of the fit's rows. An unseen level is 0, and missing stays missing."""
    return {"frequency": given(**locals())}


def hash(columns: Columns = None, *, buckets: int, suffix: str | None = None, invalid: Invalid | None = None) -> Step:
    """Replaces each level with the number of a bucket, from 0, and learns nothing. Missing stays missing. The
    bucket is the column that scikit-learn's `FeatureHasher` gives the level's text."""
    return {"hash": given(**locals())}


def window(
    *,
    by: str | Sequence[str],
    order_by: str | Sequence[str],
    features: Mapping[str, Any],
    ties: Literal["error", "any"] | None = None,
    invalid: Invalid | None = None,
) -> Step:
    """Adds features from each row's entity's past. Rows keep their order."""
    return {"window": given(**locals())}


def fill(
    columns: Columns = None,
    *,
    by: str | Sequence[str],
    order_by: str | Sequence[str],
    method: Literal["forward", "backward", "linear"] | None = None,
    limit: float | str | None = None,
    ties: Literal["error", "any"] | None = None,
    suffix: str | None = None,
    invalid: Invalid | None = None,
) -> Step:
    """Fills gaps from the same entity's other rows."""
    return {"fill": given(**locals())}


def complete(
    *,
    by: str | Sequence[str],
    time: str,
    every: float | str,
    until: Literal["last", "as_of"] | None = None,
    limit: int | None = None,
    invalid: Invalid | None = None,
) -> Step:
    """Adds a row for each period in which an entity has none. Its other columns are missing."""
    return {"complete": given(**locals())}


def aggregate(
    *,
    by: str | Sequence[str],
    time: str | Sequence[str] | None = None,
    features: Mapping[str, Any],
    ties: Literal["error", "any"] | None = None,
    invalid: Invalid | None = None,
) -> Step:
    """Gives one row for each key, in the order of the keys. Rows with a missing key or time are dropped."""
    return {"aggregate": given(**locals())}


def join(
    table: str,
    columns: Mapping[str, Any] | str | Sequence[str] | None = None,
    *,
    by: Mapping[str, Any] | str | Sequence[str],
    invalid: Invalid | None = None,
) -> Step:
    """Adds columns from the one row of another table that has the same key. Rows with no match get missing values."""
    return {"join": given(**locals())}


def asof_join(
    table: str,
    columns: Mapping[str, Any] | str | Sequence[str] | None = None,
    *,
    by: Mapping[str, Any] | str | Sequence[str],
    time: Mapping[str, Any] | str | Sequence[str],
    tolerance: float | str | None = None,
    known_at: str | None = None,
    ties: Literal["error", "any"] | None = None,
    invalid: Invalid | None = None,
) -> Step:
    """Adds columns from another table's latest row at or before each row's time. Of duplicates, it takes the last."""
    return {"asof_join": given(**locals())}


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
    """Replaces each level with the target's mean in its rows, shrunk toward the overall mean. Missing is a level,
    and an unseen one takes the overall mean. The fit's own rows get values learned from the other folds, so
    that no row sees its label. A target of two classes gives the share of the later one; of more,
    `<column>_<class>` for each."""
    return {"target_encode": given(**locals())}


def call(
    function: str,
    columns: Columns = None,
    *,
    outputs: Mapping[str, Any],
    format: Literal["numpy", "pandas", "arrow"] | None = None,
    invalid: Invalid | None = None,
) -> Step:
    """Runs a function of yours on batches of rows. The fitted file holds only its name: every call that runs the
    recipe passes it, as `functions={NAME: f}`. A row's result must depend on that row alone."""
    return {"call": given(**locals())}
