"""An imported scikit-learn pipeline beside its source: a pandas frame of the flights, and then one row."""

import sys
import timeit
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import preprocessing as P
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline

import samefit as sf

NUMBERS = ["dep_time", "sched_dep_time", "dep_delay", "sched_arr_time", "air_time", "distance", "hour", "minute"]


def pipelines() -> dict[str, Any]:
    def numbers(*more: Any) -> Any:
        return make_pipeline(SimpleImputer(strategy="median"), *more, P.StandardScaler()), NUMBERS

    def flags(columns: list[str], is_sparse: bool) -> Any:
        encoder = P.OneHotEncoder(handle_unknown="ignore", sparse_output=is_sparse)
        return make_pipeline(SimpleImputer(strategy="most_frequent"), encoder), columns

    codes = P.OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1), ["dest", "tailnum"]
    return {
        "fill, scale, one-hot, ordinal": make_column_transformer(numbers(), flags(["carrier", "origin"], False), codes),
        "fill, scale, sparse one-hot": make_column_transformer(numbers(), flags(["carrier", "origin", "dest"], True)),
        "fill, power, scale, target": make_column_transformer(
            numbers(P.PowerTransformer(standardize=False)), (P.TargetEncoder(), ["dest", "tailnum"])
        ),
        "fill and scale alone": make_column_transformer(numbers()),
    }


def compare(what: str, theirs: Callable[[], Any], ours: Callable[[], Any], calls: tuple[int, int], goal: int) -> bool:
    """The best of five turns each."""
    works = list(zip((theirs, ours), calls, strict=True))
    source, imported = np.min([[timeit.timeit(work, number=n) / n for work, n in works] for _ in range(5)], axis=0)
    print(
        f"  {what:5} {source * 1e3:8.3g} ms against {imported * 1e3:8.3g}: {source / imported:6.1f} times, goal {goal}"
    )
    return bool(source / imported >= goal)


def race(name: str, source: Any, flights: pd.DataFrame) -> bool:
    sample = flights.sample(20_000, random_state=0)
    fitted = sf.from_sklearn(source.fit(sample, sample.distance + 0.5))
    batch = fitted.to_sparse if source.sparse_output_ else fitted.to_numpy
    found, expected = (m.toarray() if sparse.issparse(m) else m for m in (batch(sample), source.transform(sample)))
    np.testing.assert_allclose(found, expected, rtol=1e-12, atol=1e-12)
    frame = flights[:1]
    row = frame.to_dict("records")[0]
    print(name)
    in_batch = compare("batch", lambda: source.transform(flights), lambda: batch(flights), (1, 1), 10)
    return (
        compare("row", lambda: source.transform(frame), lambda: fitted.transform_one(row), (10, 5000), 100) & in_batch
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    table = pd.read_csv(Path(__file__).parent.parent / "data/flights.csv.gz")
    sys.exit(not all([race(title, pipeline, table) for title, pipeline in pipelines().items()]))
