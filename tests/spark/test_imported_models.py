"""Spark ML pipelines give the same features once imported, whether from the live model or from its folder."""

import decimal
import warnings

import numpy as np
import pyarrow as pa
import pytest
from dice import Dice, assert_close, numbers, real_tables, texts
from pyspark.ml import Pipeline, PipelineModel
from pyspark.ml import feature as F
from pyspark.ml.classification import LogisticRegression
from pyspark.ml.linalg import Vectors
from sessions import to_spark

import samefit as sf

INF = float("inf")
ORDERS = ["frequencyDesc", "frequencyAsc", "alphabetDesc", "alphabetAsc"]


@pytest.fixture(scope="module")
def tables():
    return real_tables()


def typed(train, *others):
    """As Spark would read them: whole numbers are integers although they have gaps. Each row has an `id`."""
    whole = {name: "Int64" for name in numbers(train) if (train[name].dropna() % 1 == 0).all()}
    frames = [frame.astype(whole).assign(id=range(len(frame))) for frame in (train, *others)]
    return [pa.Table.from_pandas(frame, preserve_index=False) for frame in frames]


def imported(model, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", sf.ImportNote)
        return sf.from_spark(model, **options)


def features(fitted, table):
    out = fitted.transform(table)
    matrix = np.array([out[name].to_numpy() for name in fitted.feature_names], dtype=float).T
    return out["id"].to_pylist(), matrix


def assert_agrees(spark, model, table, *fits, vector="features"):
    rows = sorted(model.transform(to_spark(spark, table)).select("id", vector).collect())
    for fitted in fits or [imported(model)]:
        ids, matrix = features(sf.Fitted.from_json(fitted.to_json()), table)
        assert ids == [row["id"] for row in rows]
        assert_close(matrix, np.array([row[vector].toArray() for row in rows]))


def scaler(dice, source, result):
    names = {"inputCol": source, "outputCol": result}
    robust = {"lower": dice.of(0.25, 0.1), "upper": dice.of(0.75, 0.9), "relativeError": 0.0}
    return dice.of(
        F.StandardScaler(withMean=dice.flip(), withStd=dice.of(True, True, False), **names),
        F.MinMaxScaler(min=dice.of(0.0, -2.0), max=dice.of(1.0, 5.0), **names),
        F.MaxAbsScaler(**names),
        F.RobustScaler(withCentering=dice.flip(), withScaling=dice.of(True, True, False), **robust, **names),
    )


def pipeline(seed, table):
    dice = Dice(seed)
    amounts = [*dice.some(numbers(table)[:-1], 4), "same"]
    levels = dice.some([name for name in table if table[name].nunique() < 60 and name in texts(table)], 2)
    levels += dice.some([name for name in numbers(table) if table[name].nunique() < 60], 1)
    filled, codes = [f"{name}_filled" for name in amounts], [f"{name}_code" for name in levels]
    flags, middle = [f"{name}_is" for name in levels], float(table[amounts[0]].median())
    splits = [[-INF, middle, middle + 3, INF], [-1e9, 0.5, 1e9]]
    strategy, invalid = dice.of("mean", "median", "mode"), dice.of("keep", "skip")
    encoding = {"dropLast": dice.flip(), "handleInvalid": dice.of("keep", "error")}
    stages = [
        F.Imputer(inputCols=amounts, outputCols=filled, strategy=strategy, relativeError=0.0),
        F.StringIndexer(inputCols=levels, outputCols=codes, stringOrderType=ORDERS[seed % 4], handleInvalid=invalid),
        F.Bucketizer(
            inputCols=[filled[0], filled[-1]],
            outputCols=["b", "c"],
            splitsArray=splits,
            handleInvalid=dice.of("keep", "skip", "error"),
        ),
        F.OneHotEncoder(inputCols=[*codes, "b"], outputCols=[*flags, "b_is"], **encoding),
        F.SQLTransformer(
            statement=f"SELECT *, log1p(abs({filled[0]})) * 2 AS size, double({amounts[0]}) raw FROM __THIS__"
        ),
        F.Binarizer(inputCol="raw", outputCol="high", threshold=middle),
        F.VectorAssembler(inputCols=[*filled, "size", *dice.of([], flags)], outputCol="v", handleInvalid="error"),
        scaler(dice, "v", "scaled"),
    ]
    others = dice.some([*flags, "b_is", "c", "high", codes[0], filled[0], "v"], 6)
    if dice.flip():
        return [
            *stages,
            F.VectorAssembler(
                inputCols=["scaled", *others, amounts[0]], outputCol="features", handleInvalid=dice.of("keep", "skip")
            ),
        ]
    return [*stages, F.VectorAssembler(inputCols=[*others, "scaled"], outputCol="all"), scaler(dice, "all", "features")]


def sweep(spark, seed, train, new, folder=None):
    stages, (train, new) = pipeline(seed, train), typed(train, new)
    model = Pipeline(stages=stages).fit(to_spark(spark, train))
    fitted, known = imported(model), imported(model, like=train)
    assert_agrees(spark, model, new, fitted, known)
    row = known.transform_one(new.slice(known.transform(new)["id"][0].as_py(), 1).to_pylist()[0])
    np.testing.assert_array_equal(
        np.array([row[name] for name in known.feature_names], float), features(known, new)[1][0]
    )
    again = sf.Recipe.from_yaml(fitted.recipe.to_yaml()).fit(train.drop_columns("id"))
    assert again.feature_names == fitted.feature_names
    assert_close(features(again, new)[1], features(fitted, new)[1], 1e-9)
    if folder:
        model.save(str(folder))
        assert imported(folder).to_json() == fitted.to_json()


@pytest.mark.parametrize("seed", range(8))
def test_a_sweep_of_the_options_agrees_on_real_tables(spark, tables, seed, tmp_path):
    sweep(spark, seed, *tables[seed // 2 % 4], folder=tmp_path / "model" if seed < 3 else None)
