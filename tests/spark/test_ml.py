"""Feature vectors, and recipes as stages of Spark ML pipelines."""

import json
import subprocess

import numpy as np
import pyarrow as pa
import pytest
from contract import table
from pyspark.ml import Pipeline
from pyspark.ml.classification import LogisticRegression
from pyspark.ml.evaluation import BinaryClassificationEvaluator
from pyspark.ml.linalg import DenseVector, SparseVector
from pyspark.ml.tuning import CrossValidator, CrossValidatorModel, ParamGridBuilder
from sessions import python, to_spark, written

import samefit as sf

DATA = table(400)
DATA = DATA.drop_columns("label").append_column(
    "label", pa.array(DATA["change"].fill_null(0).to_numpy() > 5).cast("int64")
)


def recipe(columns, *steps):
    return sf.Recipe(sf.select(columns), *steps, target="label", keep=["id"])


@pytest.mark.portable
@pytest.mark.parametrize(
    ("kind", "steps"),
    [
        (DenseVector, [sf.filter("age > 20"), sf.scale("amount")]),
        (SparseVector, [sf.one_hot("age"), sf.cast(label="float")]),
    ],
)
def test_the_vector_holds_the_features_and_their_names(spark, kind, steps):
    fitted = recipe(["amount", "age", "active"], *steps).fit(DATA)
    features, labels = fitted.to_numpy(DATA, target=True)
    for source in (to_spark(spark, DATA), sf.spark.files(spark, written(DATA, row_group_size=150))):
        output = fitted.transform(source, vector="features")
        assert sorted(output.columns) == ["features", "id", "label"]
        attributes = output.schema["features"].metadata["ml_attr"]["attrs"]["numeric"]
        assert [attribute["name"] for attribute in attributes] == fitted.feature_names
        got = sorted(output.collect(), key=lambda row: row.id)
        assert {type(row.features) for row in got} == {kind}
        np.testing.assert_array_equal([row.features.toArray() for row in got], features)
        assert [row.label for row in got] == labels.tolist()


def test_the_vector_never_replaces_a_column(spark):
    with pytest.raises(sf.RecipeError, match="already a column `label`"):
        recipe("amount").fit(DATA).transform(to_spark(spark, DATA), vector="label")


def test_a_saved_pipeline_predicts_the_same_in_a_new_process(spark, tmp_path):
    path = written(DATA)
    frame, prepare = spark.read.parquet(path), recipe(["change", "city"], sf.impute(), sf.scale(), sf.one_hot())
    model = Pipeline(stages=[sf.spark.Estimator(prepare), LogisticRegression(maxIter=5)]).fit(frame)
    assert model.stages[0].fitted.to_json() == prepare.fit(DATA).to_json()
    predicted = sorted(model.transform(frame).collect(), key=lambda row: row.id)
    assert np.mean([row.prediction == row.label for row in predicted]) > 0.9
    model.save(str(tmp_path / "model"))
    code = f"""
import sessions
from pyspark.ml import PipelineModel
with sessions.start() as spark:
    unlabelled = spark.read.parquet({path!r}).drop("label")
    predicted = PipelineModel.load({str(tmp_path / "model")!r}).transform(unlabelled).collect()
    print([float(row.probability[1]) for row in sorted(predicted, key=lambda row: row.id)])
"""
    printed = subprocess.run(python(code), stdout=subprocess.PIPE, text=True, check=True).stdout
    assert json.loads(printed) == [row.probability[1] for row in predicted]


@pytest.mark.portable
def test_stages_save_and_load(spark, tmp_path):
    prepare = recipe("change", sf.scale())
    sf.spark.Estimator(prepare, vector=None).save(str(tmp_path / "estimator"))
    model = sf.spark.Estimator.load(str(tmp_path / "estimator")).fit(frame := to_spark(spark, DATA))
    model.save(str(tmp_path / "model"))
    loaded = sf.spark.Model.load(str(tmp_path / "model"))
    assert loaded.fitted.to_json() == prepare.fit(DATA).to_json()
    assert sorted(loaded.transform(frame).columns) == ["change", "id", "label"]


def test_cross_validation_chooses_among_recipes(spark, tmp_path):
    stage, candidates = sf.spark.Estimator(), [recipe(column, sf.impute()) for column in ("age", "change")]
    validator = CrossValidator(
        estimator=Pipeline(stages=[stage, LogisticRegression(maxIter=2)]),
        estimatorParamMaps=ParamGridBuilder().addGrid(stage.recipe, candidates).build(),
        evaluator=BinaryClassificationEvaluator(),
        numFolds=2,
        parallelism=2,
        seed=0,
    )
    validator.fit(to_spark(spark, DATA)).save(str(tmp_path / "chosen"))
    assert CrossValidatorModel.load(str(tmp_path / "chosen")).bestModel.stages[0].fitted.feature_names == ["change"]


def test_a_stage_takes_the_tables_that_it_joins(spark):
    tables = {"ages": pa.table({"id": DATA["id"], "twice": DATA["id"].to_numpy() * 2.0})}
    joining, frame = sf.Recipe(sf.select("id"), sf.join("ages", by="id")), to_spark(spark, DATA)
    model = Pipeline(stages=[sf.spark.Estimator(joining, vector=None, tables=tables)]).fit(frame)
    assert {row.twice - 2 * row.id for row in model.transform(frame).collect()} == {0}
