"""Spark ML pipelines give the same features once imported, whether from the live model or from its folder."""

import decimal
import warnings

import defaults
import numpy as np
import pyarrow as pa
import pytest
from dice import Dice, assert_close, numbers, real_tables, texts
from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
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


@pytest.mark.parametrize("seed", [0, 3, 6, 21])
def test_a_sweep_of_the_options_agrees_on_real_tables(spark, tables, seed, tmp_path):
    sweep(spark, seed, *tables[seed // 2 % 4], folder=tmp_path / "model" if seed % 2 else None)


NAN = float("nan")
SMALL = pa.table(
    {
        "id": range(6),
        "n": [1, 2, None, 8, 2, 0],
        "x": [0.5, None, NAN, 4.0, -1.0, 2.5],
        "city": ["b", "a", "b", None, "it's", "a"],
        "zip": ["10", "9", "10", "9", "9", "7"],
        "ok": [True, False, True, True, False, False],
        "kind": ["no", "yes", "no", "yes", "yes", "no"],
    }
)


def assembled(*names, invalid="keep"):
    return F.VectorAssembler(inputCols=names, outputCol="features", handleInvalid=invalid)


def sql(statement):
    return F.SQLTransformer(statement=statement)


def fit(spark, stages, table=SMALL):
    return Pipeline(stages=stages).fit(to_spark(spark, table))


@pytest.mark.portable
def test_a_final_estimator_is_left_out_and_predicts_the_same(spark, tmp_path):
    encode = [
        F.StringIndexer(inputCols=["city", "kind"], outputCols=["code", "label"], handleInvalid="keep"),
        F.OneHotEncoder(inputCol="code", outputCol="city_is"),
    ]
    stages = [
        F.Imputer(inputCols=["n", "x"], outputCols=["m", "y"]),
        Pipeline(stages=encode),
        assembled("m", "y", "city_is"),
    ]
    model = fit(
        spark,
        [
            *stages,
            F.StandardScaler(inputCol="features", outputCol="scaled"),
            LogisticRegression(featuresCol="scaled", maxIter=2),
        ],
    )
    with pytest.warns(sf.ImportNote, match=r"(?s)LogisticRegressionModel\), is left out.*those of `n`"):
        fitted = sf.from_spark(model)
    assert fitted.feature_names == ["m", "y", "city_is_a", "city_is_b", "city_is_it's"]
    assert_agrees(spark, model, SMALL.drop_columns("kind"), fitted, vector="scaled")
    assert_agrees(spark, model, SMALL, imported(model, vector="features", like=to_spark(spark, SMALL)))

    frame, shown = to_spark(spark, SMALL), ["id", "label", "probability"]
    predicted = model.stages[-1].transform(fitted.transform(frame, vector="scaled"))
    assert sorted(predicted.select(shown).collect()) == sorted(model.transform(frame).select(shown).collect())

    model.save(str(tmp_path / "model"))
    assert imported(tmp_path / "model").to_json() == fitted.to_json()


CORNERS = {
    "a marker, in place": lambda: [
        F.VectorAssembler(inputCols=["n"], outputCol="before", handleInvalid="keep"),
        F.Imputer(inputCol="n", outputCol="n", missingValue=2),
        assembled("n", "before", "ok"),
    ],
    "labels of every type": lambda: [
        F.Imputer(inputCols=["n", "x"], outputCols=["m", "y"], strategy="median"),
        F.StringIndexer(inputCols=["m", "y", "zip"], outputCols=list("abc"), stringOrderType="alphabetAsc"),
        assembled(*"abc", "m"),
    ],
    "numbers as codes": lambda: [
        sql("select *, int(ok) bit, double(length(kind)) size from __THIS__"),
        F.OneHotEncoder(inputCols=["bit", "size"], outputCols=["a", "b"], handleInvalid="keep", dropLast=False),
        assembled("a", "b"),
    ],
    "buckets skip gaps": lambda: [
        F.QuantileDiscretizer(inputCol="x", outputCol="a", numBuckets=3, handleInvalid="skip"),
        F.Bucketizer(inputCol="n", outputCol="b", splits=[0, 2, 8]),
        F.StringIndexer(inputCol="b", outputCol="c", handleInvalid="keep"),
        F.Imputer(inputCol="b", outputCol="d"),
        sql("select *, length(string(a)) as e from __THIS__"),
        assembled(*"abcde"),
    ],
    "a vector is binarized": lambda: [
        F.VectorAssembler(inputCols=["x", "n"], outputCol="v", handleInvalid="keep"),
        F.MinMaxScaler(inputCol="v", outputCol="w"),
        F.Binarizer(inputCols=["w", "x", "w"], outputCols=["a", "b", "c"], thresholds=[0.5, -1, 0.1]),
        assembled("a", "b", "c", "w"),
    ],
    "SQL": lambda: [
        sql("SELECT id, N, x * 2 AS x, x + 1 `y, z`, upper(city) city, ok FROM __THIS__ WHERE zip <> '7' -- from"),
        sql("select *, if(ok and city is distinct from 'A', n div 2, length(string(n))) w from __THIS__"),
        F.StringIndexer(inputCol="city", outputCol="code", handleInvalid="skip"),
        assembled("x", "y, z", "w", "code"),
    ],
}


@pytest.mark.parametrize("name", CORNERS)
def test_corners_agree(spark, name):
    model = fit(spark, CORNERS[name]())
    fits = [imported(model, like=SMALL)] + ([] if name == "SQL" else [imported(model)])
    assert_agrees(spark, model, SMALL, *fits)
    for fitted in fits:
        rows = filter(None, map(fitted.transform_one, SMALL.to_pylist()))
        found = np.array([[row[name] for name in fitted.feature_names] for row in rows], float)
        if fitted is fits[0] or "marker" not in name:
            np.testing.assert_array_equal(found, features(fitted, SMALL)[1])


def test_a_fill_takes_its_columns_type(spark):
    prices = pa.array([decimal.Decimal("0.10"), decimal.Decimal("0.15"), None], pa.decimal128(5, 2))
    table = pa.table({"id": range(3), "f": pa.array([0.1, 0.7, None], pa.float32()), "d": prices, "i": [-1, -2, None]})
    model = fit(spark, [F.Imputer(inputCols=["f", "d", "i"], outputCols=["a", "b", "c"]), assembled(*"abc")], table)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        fitted = sf.from_spark(model, like=table)
    assert_agrees(spark, model, table, fitted)
    assert fitted.transform_one(dict.fromkeys("fdi")) == {"a": float(np.float32(0.4)), "b": 0.13, "c": -1}


def test_with_no_vector_every_column_that_is_made_is_a_feature(spark):
    stages = [F.StringIndexer(inputCol="zip", outputCol="code"), F.OneHotEncoder(inputCol="code", outputCol="is")]
    out = imported(fit(spark, [*stages, sql("select *, -id as down from __THIS__")])).transform(SMALL)
    assert out.select(range(4)).slice(0, 2).to_pydict() == {
        "code": [1, 0],
        "is_9": [0, 1],
        "is_10": [1, 0],
        "down": [0, -1],
    }


@pytest.mark.parametrize(
    "stage, column, value",
    [
        (lambda: F.StringIndexer(inputCol="kind", outputCol="features"), "kind", "maybe"),
        (lambda: F.StringIndexer(inputCol="kind", outputCol="features"), "kind", None),
        (lambda: F.OneHotEncoder(inputCol="id", outputCol="features"), "id", 6),
        (lambda: F.Bucketizer(inputCol="id", outputCol="features", splits=[0, 1, 5], handleInvalid="keep"), "id", 6),
        (lambda: assembled("id", invalid="error"), "id", None),
    ],
)
def test_what_the_source_refuses_is_refused(spark, stage, column, value):
    model, table = fit(spark, [stage()]), pa.table({column: pa.array([value], SMALL[column].type)})
    with pytest.raises(Exception, match="FAILED_EXECUTE_UDF|USER_RAISED_EXCEPTION|SparkException"):
        model.transform(to_spark(spark, table)).collect()
    with pytest.raises(sf.DataError):
        imported(model).transform(table)


def test_what_cannot_be_kept_is_refused_by_name(spark):
    class Mine(F.VectorAssembler):
        pass

    blank = F.StringIndexerModel.from_labels(["a", " "], "city", "code", "keep")
    vectors = spark.createDataFrame([(Vectors.dense(1.0),)], ["v"])
    gappy = fit(spark, [assembled("x"), F.StandardScaler(inputCol="features", outputCol="scaled")])
    refused = {
        F.Tokenizer(inputCol="city", outputCol="words"): "No step does",
        F.StandardScaler(): "its `fit` gives",
        Mine(inputCols=["x"], outputCol="v"): "Mine does",
        blank: "Blank text or NaN",
        F.MaxAbsScaler(inputCol="v", outputCol="w").fit(vectors): "which no stage makes",
        gappy: "learned NaN",
        sql("select city, count(*) as n from __THIS__ group by city"): "one row at a time",
        sql("select distinct city from __THIS__"): "one row at a time",
        sql("select * from __THIS__ where x > 0 limit 3"): "can't be read",
        sql("select *, avg(x) over () as m from __THIS__"): "`over`",
        sql("select *, rand() as r from __THIS__"): "isn't fixed",
        sql("select *, x + 1 from __THIS__"): "a name",
        sql("select *, n / 3.0 as third from __THIS__"): "rounds a quotient",
    }
    for stage, reason in refused.items():
        uid = getattr(stage, "stages", [stage])[-1].uid
        with pytest.raises(sf.RecipeError, match=f"The stage `{uid}` .* can't be imported.*{reason}"):
            sf.from_spark(PipelineModel([stage]), like=SMALL)


@pytest.mark.parametrize("case", defaults.CASES)
def test_the_table_of_defaults_is_true(spark, case):
    io = {"inputCol": "x", "outputCol": "y"}
    vector, to_y = F.VectorAssembler(inputCols=["x"], outputCol="v"), {"inputCol": "v", "outputCol": "y"}
    stages = defaults.choose(
        case,
        standard_scaling=lambda: [vector, F.StandardScaler(**to_y)],
        min_max=lambda: [vector, F.MinMaxScaler(**to_y)],
        robust_scaling=lambda: [vector, F.RobustScaler(**to_y)],
        filling=lambda: [F.Imputer(**io)],
        filling_with_the_median=lambda: [F.Imputer(strategy="median", **io)],
        filling_with_the_mean=lambda: [F.Imputer(strategy="mean", **io)],
        codes=lambda: [F.StringIndexer(**io)],
        one_hot=lambda: [F.StringIndexer(inputCol="x", outputCol="v"), F.OneHotEncoder(**to_y)],
        assembling=lambda: [F.VectorAssembler(inputCols=["x"], outputCol="y")],
        logarithm=lambda: [sql("select ln(x) as y from __THIS__")],
    )()
    train, new = defaults.tables(case)

    def run():
        rows = fit(spark, stages, train).transform(to_spark(spark, new)).collect()
        return [row.y.toArray() if hasattr(row.y, "toArray") else [row.y] for row in rows]

    assert defaults.shown(run, (Py4JJavaError, PySparkException)) == defaults.CASES[case]["Spark ML"]


def test_a_scikit_learn_pipeline_runs_on_spark(spark, tables):
    import pipelines

    train, new = tables[0]
    source = pipelines.pipeline(0, train).fit(train, pipelines.label(0, len(train)))
    out = pipelines.imported(source).transform(to_spark(spark, typed(train, new)[1]), vector="features")
    assert_close(np.array([row.features.toArray() for row in out.collect()]), pipelines.dense(source.transform(new)))
