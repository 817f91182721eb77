"""Times the main job through each interface, on tables of other shapes than the yardstick's.

`python benchmarks/interfaces.py [SHAPE...]` prints a Markdown table. Each cell is samefit's time to fit and transform,
and how many times as fast that is as the peer: scikit-learn for pandas, and Polars' own expressions for the others.
"""

import sys
from pathlib import Path

import polars as pl
import pyarrow as pa

import samefit as sf

sys.path.insert(0, str(Path(__file__).with_name("yardstick")))
import peers
from run import race
from workloads import Table

MEDIUM = Table(rows=500_000, many_levels=(200, 10_000), seed=7)


def long_text(frame):
    return frame.with_columns(pl.col(pl.String) + ", as the customer typed it into the form")


def in_tiny_chunks(frame):
    return pl.from_arrow(pa.Table.from_batches(frame.to_arrow().to_batches(100)), rechunk=False)


SHAPES = {
    "100 rows": (Table(rows=100, many_levels=(20,), seed=7), None),
    "500,000 rows": (MEDIUM, None),
    "2,000 columns": (Table(rows=2000, numbers=2000, many_levels=(), seed=7), None),
    "a million levels": (Table(rows=2_000_000, numbers=1, few_levels=(), many_levels=(3_000_000,), seed=7), None),
    "long text": (MEDIUM, long_text),
    "nearly all missing": (Table(rows=500_000, many_levels=(200,), missing=0.98, seed=7), None),
    "sorted": (MEDIUM, lambda frame: frame.select(pl.all().sort())),
    "tied integers": (MEDIUM, lambda frame: frame.with_columns(pl.col(pl.Float64).cast(pl.Int32) % 5)),
    "float32": (MEDIUM, lambda frame: frame.cast({pl.Float64: pl.Float32})),
    "tiny chunks": (MEDIUM, in_tiny_chunks),
}


def measure(job, reshape):
    frame = pl.from_arrow(job.data())
    frame = reshape(frame) if reshape else frame
    recipe, arrow, pandas = sf.Recipe.from_dict(job.recipe()), frame.to_arrow(), frame.to_pandas()
    objects = pandas.astype(dict.fromkeys(job.few + job.many, object))
    seconds = race(
        2,
        polars=lambda: recipe.fit_transform(frame),
        arrow=lambda: recipe.fit_transform(arrow),
        pandas=lambda: recipe.fit_transform(pandas),
        objects=lambda: recipe.fit_transform(objects),
        expressions=lambda: frame.lazy().select(peers.polars_fit(job, frame.lazy())).collect(),
    )
    seconds |= race(1, sklearn=lambda: peers.sklearn_transformer(job).fit_transform(pandas))
    pairs = [("polars", "expressions"), ("arrow", "expressions"), ("pandas", "sklearn"), ("objects", "sklearn")]
    return [f"{1000 * seconds[ours]:.3g} ms, {seconds[peer] / seconds[ours]:.1f}x" for ours, peer in pairs]


if __name__ == "__main__":
    print("| Shape | Polars | Arrow | pandas | pandas, object text |\n|---|---|---|---|---|")
    for name in sys.argv[1:] or SHAPES:
        print("|", " | ".join([name, *measure(*SHAPES[name])]), "|", flush=True)
