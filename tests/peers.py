"""scikit-learn's version of the main job, to compare with."""

import numpy as np
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, OrdinalEncoder, StandardScaler

import samefit as sf


def assert_main_job_agrees(train, test, *, logged, plain, few, many, read=None):
    """`train` and `test` are each a file, and the frame that pandas reads from it."""
    (train_file, train_frame), (test_file, test_frame) = train, test
    recipe = sf.Recipe(
        sf.select(logged + plain + few + many),
        sf.impute(),
        sf.log(logged, kind="log1p"),
        sf.scale(),
        sf.one_hot(few),
        sf.ordinal(many),
        read=read,
    )
    median, mode = SimpleImputer(strategy="median"), SimpleImputer(strategy="most_frequent")
    peer = make_column_transformer(
        (make_pipeline(median, FunctionTransformer(np.log1p), StandardScaler()), logged),
        (make_pipeline(median, StandardScaler()), plain),
        (make_pipeline(mode, OneHotEncoder(handle_unknown="ignore", sparse_output=False)), few),
        (make_pipeline(mode, OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)), many),
    )
    fitted = recipe.fit(train_file)
    expected = peer.fit(train_frame).transform(test_frame)
    np.testing.assert_allclose(fitted.to_numpy(test_file), expected, rtol=1e-12, atol=1e-12)
    return fitted


def learned(fitted, step):
    """What a step, by name, learned of each column."""
    lessons = (lesson for column in fitted.explain()["columns"] for lesson in column["learned"])
    return {lesson["column"]: lesson["values"] for lesson in lessons if lesson["name"] == step}
