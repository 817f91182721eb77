"""Times each row-wise step, fit and transform, beside scikit-learn and Polars: `python steps.py [NAME...]`.

A name picks the jobs that start with it. Each library gets the table in the form that suits it best, and is timed on
that alone. Where Polars computes the same thing, the results are compared first. Exits 1 if a step is slower.
"""

import argparse
import json
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
import polars as pl
import polars.testing
from sklearn import preprocessing as skp
from sklearn.ensemble import RandomForestRegressor
from sklearn.feature_selection import VarianceThreshold
from sklearn.impute import MissingIndicator, SimpleImputer

import samefit as sf
from samefit import _native

# These need other rows or tables, or only wrap other steps or a user's code.
NOT_TIMED = {"window", "fill", "complete", "aggregate", "join", "asof_join", "include", "call", "invalid"}

FULL, GAPPY, FEW, MANY = ["a", "b", "c", "d"], ["w", "x", "y", "z"], ["city", "plan"], ["shop", "item"]
ALL = pl.all()


@cache
def table(rows: int) -> pl.DataFrame:
    """Skewed positive floats, the same with a tenth missing, and text with about 10 and about 1,000 levels."""
    rng = np.random.default_rng(0)
    full = {name: rng.lognormal(3, 1, rows) for name in FULL}
    noisy = [(full["a"] + values) * rng.lognormal(0, 0.2, rows) for values in full.values()]
    gappy = {name: np.where(rng.random(rows) < 0.1, np.nan, x) for name, x in zip(GAPPY, noisy, strict=True)}

    def text(name: str, levels: int) -> pl.Series:
        return pl.Series([f"{name}_{level}" for level in range(levels)]).gather(
            (rng.random(rows) ** 3 * levels).astype(int)
        )

    texts = {name: text(name, 10 if name in FEW else 1000) for name in FEW + MANY}
    others = {"hour": rng.integers(0, 24, rows), "label": rng.normal(size=rows)}
    return pl.DataFrame({**full, **gappy, **texts, **others}, nan_to_null=True)


@dataclass
class Job:
    name: str
    columns: list[str]
    step: sf.Step
    polars: Callable[[pl.DataFrame], pl.DataFrame] | None = None
    sklearn: Callable[[np.ndarray], object] | None = None
    compared: bool = True
    """False where Polars's version gives other numbers, such as another hash's."""
    target: str | None = None


def select(*expressions: pl.Expr) -> Callable[[pl.DataFrame], pl.DataFrame]:
    return lambda frame: frame.select(*expressions)


def sklearn_forest(X: np.ndarray) -> np.ndarray:
    """As many trees as ours, each on as many rows."""
    features, y, gaps = X[:, :-1], X[:, -1].copy(), np.isnan(X[:, -1])
    forest = RandomForestRegressor(32, max_samples=min(2**16, (~gaps).sum()), n_jobs=-1)
    y[gaps] = forest.fit(features[~gaps], y[~gaps]).predict(features[gaps])
    return y


def polars_drop_columns(frame: pl.DataFrame) -> pl.DataFrame:
    useless = frame.select((ALL.min() == ALL.max()) | (ALL.null_count() > 0.8 * pl.len()))
    return frame.drop(column.name for column in useless if column[0])


def polars_bins(frame: pl.DataFrame) -> pl.DataFrame:
    edges = {column.name: column.quantile([at / 10 for at in range(1, 10)], "linear") for column in frame}
    return frame.select(
        pl.lit(pl.Series(cuts)).search_sorted(pl.col(name), "right").alias(name) for name, cuts in edges.items()
    )


def polars_by_level(encode: Callable[[pl.Expr, pl.DataFrame], pl.Expr]) -> Callable[[pl.DataFrame], pl.DataFrame]:
    """Counts each column's levels, then encodes it from the table of `level` and `count`."""

    def run(frame: pl.DataFrame) -> pl.DataFrame:
        counts = pl.collect_all(
            frame.lazy().group_by(level=name).agg(count=pl.len()).sort("level") for name in frame.columns
        )
        return frame.select(encode(pl.col(name), levels) for name, levels in zip(frame.columns, counts, strict=True))

    return run


def polars_target_encode(frame: pl.DataFrame) -> pl.DataFrame:
    label, fold = pl.col("label"), pl.int_range(pl.len()) % 5

    def outside(total: pl.Expr, name: str) -> pl.Expr:
        return total.over(name) - total.over(name, fold)

    means = {name: (outside(label.sum(), name) + 10 * label.mean()) / (outside(pl.len(), name) + 10) for name in MANY}
    return frame.lazy().with_columns(**means).collect()


def polars_require(frame: pl.DataFrame) -> pl.DataFrame:
    assert frame.select(((pl.col("a") > 0) & (pl.col("b") < 1e9)).all()).item()
    return frame


ANGLE = pl.col("hour") * (2 * np.pi / 24)
JOBS = [
    Job("select", FULL, sf.select("a", "c"), lambda frame: frame.select("a", "c")),
    Job("drop", FULL, sf.drop("a", "c"), lambda frame: frame.drop("a", "c")),
    Job("rename", FULL, sf.rename(a="e"), lambda frame: frame.rename({"a": "e"})),
    Job("cast", FULL, sf.cast(dict.fromkeys(FULL, "integer")), lambda frame: frame.cast(pl.Int64)),
    Job("filter", FULL, sf.filter("a > 10 and b < 50"), lambda frame: frame.filter(pl.col("a") > 10, pl.col("b") < 50)),
    Job(
        "derive",
        FULL,
        sf.derive(e="a * b + c / d", f="case when a > b then a else b end"),
        lambda frame: frame.with_columns(
            e=pl.col("a") * pl.col("b") + pl.col("c") / pl.col("d"),
            f=pl.when(pl.col("a") > pl.col("b")).then("a").otherwise("b"),
        ),
    ),
    Job("require", FULL, sf.require("a > 0 and b < 1e9"), polars_require),
    Job("drop_missing", GAPPY, sf.drop_missing(GAPPY), pl.DataFrame.drop_nulls),
    Job(
        "drop_columns",
        GAPPY,
        sf.drop_columns(missing_above=0.8, constant=True),
        polars_drop_columns,
        VarianceThreshold().fit_transform,
    ),
    Job(
        "flag_missing",
        GAPPY,
        sf.flag_missing(),
        select(ALL, ALL.is_null().cast(pl.Int8).name.suffix("_missing")),
        MissingIndicator().fit_transform,
    ),
    Job(
        "impute median",
        GAPPY,
        sf.impute(),
        select(ALL.fill_null(ALL.median())),
        SimpleImputer(strategy="median").fit_transform,
    ),
    Job(
        "impute mean",
        GAPPY,
        sf.impute(strategy="mean"),
        select(ALL.fill_null(ALL.mean())),
        SimpleImputer().fit_transform,
    ),
    Job(
        "impute median by",
        [*GAPPY, "city"],
        sf.impute(GAPPY, by="city"),
        select(pl.col(GAPPY).fill_null(pl.col(GAPPY).median().over("city")), pl.col("city")),
    ),
    Job(
        "impute expression",
        ["a", "b", "w"],
        sf.impute("w", strategy="expression", expr="a * b"),
        lambda frame: frame.with_columns(pl.col("w").fill_null(pl.col("a") * pl.col("b"))),
    ),
    Job("impute forest", [*FULL, "x"], sf.impute("x", strategy="forest"), sklearn=sklearn_forest),
    Job("log", FULL, sf.log(kind="log1p"), select(ALL.log1p()), skp.FunctionTransformer(np.log1p).fit_transform),
    Job("power", FULL[:1], sf.power(), sklearn=skp.PowerTransformer(standardize=False).fit_transform),
    Job("clip limits", FULL, sf.clip(min=5, max=100), select(ALL.clip(5, 100))),
    Job(
        "clip quantiles",
        FULL,
        sf.clip(quantiles=[0.01, 0.99]),
        select(ALL.clip(ALL.quantile(0.01, "linear"), ALL.quantile(0.99, "linear"))),
    ),
    Job(
        "scale standard",
        FULL,
        sf.scale(),
        select((ALL - ALL.mean()) / ALL.std(ddof=0)),
        skp.StandardScaler().fit_transform,
    ),
    Job(
        "scale minmax",
        FULL,
        sf.scale(method="minmax"),
        select((ALL - ALL.min()) / (ALL.max() - ALL.min())),
        skp.MinMaxScaler().fit_transform,
    ),
    Job(
        "scale robust",
        FULL,
        sf.scale(method="robust"),
        select((ALL - ALL.median()) / (ALL.quantile(0.75, "linear") - ALL.quantile(0.25, "linear"))),
        skp.RobustScaler().fit_transform,
    ),
    Job(
        "quantile",
        FULL,
        sf.quantile(),
        select(ALL.rank() / pl.len()),
        skp.QuantileTransformer().fit_transform,
        compared=False,
    ),
    Job(
        "bin edges",
        FULL,
        sf.bin(edges=[10, 20, 50]),
        select(sum((edge <= ALL).cast(pl.Int32) for edge in [10, 20, 50]).name.keep()),
    ),
    Job("bin quantile", FULL, sf.bin(count=10), polars_bins, skp.KBinsDiscretizer(10, encode="ordinal").fit_transform),
    Job("cyclic", ["hour"], sf.cyclic(period=24), select(ANGLE.sin().alias("hour_sin"), ANGLE.cos().alias("hour_cos"))),
    Job(
        "lump",
        MANY,
        sf.lump(min_count=5),
        polars_by_level(
            lambda x, seen: (
                pl.when(x.is_in(seen.filter(pl.col("count") >= 5)["level"].implode()))
                .then(x)
                .otherwise(pl.lit("other"))
            )
        ),
    ),
    Job("one_hot", FEW, sf.one_hot(), pl.DataFrame.to_dummies, skp.OneHotEncoder().fit_transform),
    Job(
        "ordinal",
        MANY,
        sf.ordinal(MANY),
        polars_by_level(lambda x, seen: x.cast(pl.Enum(seen["level"])).to_physical()),
        skp.OrdinalEncoder().fit_transform,
    ),
    Job(
        "frequency",
        MANY,
        sf.frequency(),
        lambda frame: frame.select((pl.len().over(name) / pl.len()).alias(name) for name in MANY),
    ),
    Job("hash", MANY, sf.hash(buckets=64), select(ALL.hash() % 64), compared=False),
    Job(
        "target_encode",
        [*MANY, "label"],
        {"target_encode": {"smooth": 10}},
        polars_target_encode,
        lambda X: skp.TargetEncoder(smooth=10.0, target_type="continuous").fit_transform(
            X[:, :-1], X[:, -1].astype(float)
        ),
        compared=False,
        target="label",
    ),
]


def best_time(run: Callable[[], object], budget: float) -> float:
    """The quickest of as many runs as start within `budget` seconds."""
    best, end = float("inf"), time.perf_counter() + budget
    while (start := time.perf_counter()) < end or best == float("inf"):
        run()
        best = min(best, time.perf_counter() - start)
    return best


def measure(job: Job, rows: int, budget: float) -> list[float | None]:
    """Seconds for samefit, scikit-learn and Polars."""
    frame, recipe = table(rows).select(job.columns), sf.Recipe(job.step, target=job.target)
    if job.polars and job.compared:
        ours = recipe.fit_transform(frame)[1]
        polars.testing.assert_frame_equal(ours, job.polars(frame), check_dtypes=False, rel_tol=1e-9, abs_tol=1e-9)
    matrix = frame.to_numpy() if job.sklearn else None
    peers = [
        peer and (lambda peer=peer, data=data: peer(data))
        for peer, data in [(job.sklearn, matrix), (job.polars, frame)]
    ]
    return [run and best_time(run, budget) for run in [lambda: recipe.fit_transform(frame), *peers]]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME")
    parser.add_argument("--rows", type=int, nargs="+", default=[1000, 3_000_000])
    parser.add_argument("--seconds", type=float, default=0.5, help="how long each library keeps trying")
    args = parser.parse_args()

    steps = json.loads(_native.recipe_schema())["properties"]["steps"]["items"]["properties"].keys()
    if untimed := steps - NOT_TIMED - {name for job in JOBS for name in job.step}:
        parser.error(f"these steps have no job: {', '.join(sorted(untimed))}")
    jobs = [job for job in JOBS if job.name.startswith(tuple(args.names) or "")]
    if not jobs:
        parser.error(f"the jobs are: {', '.join(job.name for job in JOBS)}")

    print("| Step | Rows | samefit, ms | scikit-learn, ms | Polars, ms | Speed-up |\n|---|--:|--:|--:|--:|--:|")
    ratios = []
    for job in jobs:
        for rows in args.rows:
            ours, *peers = seconds = measure(job, rows, args.seconds)
            ratios.append(min(filter(None, peers)) / ours)
            times = " | ".join(f"{1000 * s:,.{3 if s < 0.01 else 1}f}" if s else "" for s in seconds)
            print(f"| {job.name} | {rows:,} | {times} | {ratios[-1]:.2f}x |", flush=True)
    return int(min(ratios) < 1)


if __name__ == "__main__":
    sys.exit(main())
