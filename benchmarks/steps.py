"""Each step alone, fit and transform, as samefit and its peers do it."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
import pandas as pd
import polars as pl
from race import Job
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
    """Skewed positive floats, the same with a tenth missing, and text with 10, 1,000 and very many levels."""
    rng = np.random.default_rng(0)
    full = {name: rng.lognormal(3, 1, rows) for name in FULL}
    noisy = [(full["a"] + values) * rng.lognormal(0, 0.2, rows) for values in full.values()]
    gappy = {name: np.where(rng.random(rows) < 0.1, np.nan, x) for name, x in zip(GAPPY, noisy, strict=True)}

    def text(name: str, levels: int) -> pl.Series:
        return pl.Series([f"{name}_{level}" for level in range(levels)]).gather(
            (rng.random(rows) ** 3 * levels).astype(int)
        )

    texts = {name: text(name, 10 if name in FEW else 1000) for name in FEW + MANY}
    texts["user"] = text("user", rows // 3)
    others = {"hour": rng.integers(0, 24, rows), "label": rng.normal(size=rows)}
    return pl.DataFrame({**full, **gappy, **texts, **others}, nan_to_null=True)


@dataclass
class Timed:
    name: str
    columns: list[str]
    step: sf.Step
    polars: Callable[[pl.DataFrame], pl.DataFrame] | None = None
    sklearn: Callable[[np.ndarray], object] | None = None
    compared: bool = True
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

    means = {
        name: (outside(label.sum(), name) + 10 * label.mean()) / (outside(pl.len(), name) + 10)
        for name in frame.columns[:-1]
    }
    return frame.lazy().with_columns(**means).collect()


def polars_require(frame: pl.DataFrame) -> pl.DataFrame:
    assert frame.select(((pl.col("a") > 0) & (pl.col("b") < 1e9)).all()).item()
    return frame


ANGLE = pl.col("hour") * (2 * np.pi / 24)
STEPS = [
    Timed("select", FULL, sf.select("a", "c"), lambda frame: frame.select("a", "c")),
    Timed("drop", FULL, sf.drop("a", "c"), lambda frame: frame.drop("a", "c")),
    Timed("rename", FULL, sf.rename(a="e"), lambda frame: frame.rename({"a": "e"})),
    Timed("cast", FULL, sf.cast(dict.fromkeys(FULL, "integer")), lambda frame: frame.cast(pl.Int64)),
    Timed(
        "filter", FULL, sf.filter("a > 10 and b < 50"), lambda frame: frame.filter(pl.col("a") > 10, pl.col("b") < 50)
    ),
    Timed(
        "derive",
        FULL,
        sf.derive(e="a * b + c / d", f="case when a > b then a else b end"),
        lambda frame: frame.with_columns(
            e=pl.col("a") * pl.col("b") + pl.col("c") / pl.col("d"),
            f=pl.when(pl.col("a") > pl.col("b")).then("a").otherwise("b"),
        ),
    ),
    Timed("require", FULL, sf.require("a > 0 and b < 1e9"), polars_require),
    Timed("drop_missing", GAPPY, sf.drop_missing(GAPPY), pl.DataFrame.drop_nulls),
    Timed(
        "drop_columns",
        GAPPY,
        sf.drop_columns(missing_above=0.8, constant=True),
        polars_drop_columns,
        VarianceThreshold().fit_transform,
    ),
    Timed(
        "flag_missing",
        GAPPY,
        sf.flag_missing(),
        select(ALL, ALL.is_null().cast(pl.Int8).name.suffix("_missing")),
        MissingIndicator().fit_transform,
    ),
    Timed(
        "impute median",
        GAPPY,
        sf.impute(),
        select(ALL.fill_null(ALL.median())),
        SimpleImputer(strategy="median").fit_transform,
    ),
    Timed(
        "impute mean",
        GAPPY,
        sf.impute(strategy="mean"),
        select(ALL.fill_null(ALL.mean())),
        SimpleImputer().fit_transform,
    ),
    Timed(
        "impute median by",
        [*GAPPY, "city"],
        sf.impute(GAPPY, by="city"),
        select(pl.col(GAPPY).fill_null(pl.col(GAPPY).median().over("city")), pl.col("city")),
    ),
    Timed(
        "impute mean by two",
        ["w", *FEW],
        sf.impute("w", strategy="mean", by=FEW),
        lambda f: f.with_columns(pl.coalesce("w", pl.col("w").mean().over(FEW), pl.col("w").mean())),
    ),
    Timed(
        "impute median by user",
        ["w", "user"],
        sf.impute("w", by="user"),
        lambda f: f.with_columns(pl.coalesce("w", pl.col("w").median().over("user"), pl.col("w").median())),
    ),
    Timed(
        "impute expression",
        ["a", "b", "w"],
        sf.impute("w", strategy="expression", expr="a * b"),
        lambda frame: frame.with_columns(pl.col("w").fill_null(pl.col("a") * pl.col("b"))),
    ),
    Timed("impute forest", [*FULL, "x"], sf.impute("x", strategy="forest"), sklearn=sklearn_forest),
    Timed("log", FULL, sf.log(kind="log1p"), select(ALL.log1p()), skp.FunctionTransformer(np.log1p).fit_transform),
    Timed("power", FULL[:1], sf.power(), sklearn=skp.PowerTransformer(standardize=False).fit_transform),
    Timed("clip limits", FULL, sf.clip(min=5, max=100), select(ALL.clip(5, 100))),
    Timed(
        "clip quantiles",
        FULL,
        sf.clip(quantiles=[0.01, 0.99]),
        select(ALL.clip(ALL.quantile(0.01, "linear"), ALL.quantile(0.99, "linear"))),
    ),
    Timed(
        "scale standard",
        FULL,
        sf.scale(),
        select((ALL - ALL.mean()) / ALL.std(ddof=0)),
        skp.StandardScaler().fit_transform,
    ),
    Timed(
        "scale minmax",
        FULL,
        sf.scale(method="minmax"),
        select((ALL - ALL.min()) / (ALL.max() - ALL.min())),
        skp.MinMaxScaler().fit_transform,
    ),
    Timed(
        "scale robust",
        FULL,
        sf.scale(method="robust"),
        select((ALL - ALL.median()) / (ALL.quantile(0.75, "linear") - ALL.quantile(0.25, "linear"))),
        skp.RobustScaler().fit_transform,
    ),
    Timed(
        "quantile",
        FULL,
        sf.quantile(),
        select(ALL.rank() / pl.len()),
        skp.QuantileTransformer().fit_transform,
        compared=False,
    ),
    Timed(
        "bin edges",
        FULL,
        sf.bin(edges=[10, 20, 50]),
        select(sum((edge <= ALL).cast(pl.Int32) for edge in [10, 20, 50]).name.keep()),
    ),
    Timed(
        "bin quantile", FULL, sf.bin(count=10), polars_bins, skp.KBinsDiscretizer(10, encode="ordinal").fit_transform
    ),
    Timed(
        "cyclic", ["hour"], sf.cyclic(period=24), select(ANGLE.sin().alias("hour_sin"), ANGLE.cos().alias("hour_cos"))
    ),
    Timed(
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
    Timed("one_hot", FEW, sf.one_hot(), pl.DataFrame.to_dummies, skp.OneHotEncoder().fit_transform),
    Timed(
        "ordinal",
        MANY,
        sf.ordinal(MANY),
        polars_by_level(lambda x, seen: x.cast(pl.Enum(seen["level"])).to_physical()),
        skp.OrdinalEncoder().fit_transform,
    ),
    Timed(
        "frequency",
        MANY,
        sf.frequency(),
        lambda frame: frame.select((pl.len().over(name) / pl.len()).alias(name) for name in MANY),
    ),
    Timed("hash", MANY, sf.hash(buckets=64), select(ALL.hash() % 64), compared=False),
    Timed(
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
    Timed(
        "target_encode user",
        ["user", "label"],
        {"target_encode": {"smooth": 10}},
        polars_target_encode,
        compared=False,
        target="label",
    ),
]


# pandas' own way, where it has one that is worth racing.
IN_PANDAS: dict[str, Callable[[pd.DataFrame], object]] = {
    "select": lambda frame: frame[["a", "c"]],
    "drop": lambda frame: frame.drop(columns=["a", "c"]),
    "rename": lambda frame: frame.rename(columns={"a": "e"}),
    "cast": lambda frame: frame.astype("int64"),
    "filter": lambda frame: frame[(frame.a > 10) & (frame.b < 50)],
    "derive": lambda f: f.assign(e=f.a * f.b + f.c / f.d, f=np.where(f.a > f.b, f.a, f.b)),
    "require": lambda frame: ((frame.a > 0) & (frame.b < 1e9)).all(),
    "drop_missing": pd.DataFrame.dropna,
    "flag_missing": lambda frame: frame.join(frame.isna().astype("int8"), rsuffix="_missing"),
    "impute median": lambda frame: frame.fillna(frame.median()),
    "impute mean": lambda frame: frame.fillna(frame.mean()),
    "impute median by": lambda frame: frame.fillna(frame.groupby("city").transform("median")),
    "impute expression": lambda frame: frame.assign(w=frame.w.fillna(frame.a * frame.b)),
    "log": np.log1p,
    "clip limits": lambda frame: frame.clip(5, 100),
    "scale standard": lambda frame: (frame - frame.mean()) / frame.std(ddof=0),
    "one_hot": pd.get_dummies,
    "ordinal": lambda frame: frame.apply(lambda column: pd.factorize(column, sort=True)[0]),
}


def job(name: str, rows: int) -> Job:
    [timed] = [timed for timed in STEPS if timed.name == name]
    data = table(rows).select(timed.columns).to_arrow(compat_level=pl.CompatLevel.oldest())
    recipe = sf.Recipe(timed.step, target=timed.target)
    return Job(recipe, data, timed.polars, IN_PANDAS.get(name), timed.sklearn, timed.compared)


def jobs(rows: int) -> dict[str, Callable[[], Job]]:
    steps = json.loads(_native.recipe_schema())["properties"]["steps"]["items"]["properties"].keys()
    if untimed := steps - NOT_TIMED - {name for timed in STEPS for name in timed.step}:
        print(f"These steps have no job: {', '.join(sorted(untimed))}.\n")
    return {timed.name: partial(job, timed.name, rows) for timed in STEPS}
