"""scikit-learn's versions of the main job and of the forest, to compare with."""

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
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


def forest_errors(frame, column, using):
    """Our error and scikit-learn's with a fifth of `column` blanked: the root mean square, or the share wrong."""
    frame = frame.loc[frame[column].notna(), [column, *using]]
    truth, blank = frame[column].to_numpy(), np.random.default_rng(0).random(len(frame)) < 0.2
    blanked = frame.assign(**{column: frame[column].mask(blank)})
    _, filled = sf.Recipe(sf.impute(column, strategy="forest", using=using)).fit_transform(blanked)

    is_number, X = pd.api.types.is_numeric_dtype(frame[column]), pd.get_dummies(frame[using])
    peer = (RandomForestRegressor if is_number else RandomForestClassifier)(n_jobs=-1, random_state=0)
    fills = filled[column].to_numpy()[blank], peer.fit(X[~blank], truth[~blank]).predict(X[blank])
    errors = [np.sqrt(np.mean((y - truth[blank]) ** 2)) if is_number else np.mean(y != truth[blank]) for y in fills]
    print(column, *errors)
    return errors


def learned(fitted, step):
    """What a step, by name, learned of each column."""
    lessons = (lesson for column in fitted.explain()["columns"] for lesson in column["learned"])
    return {lesson["column"]: lesson["values"] for lesson in lessons if lesson["name"] == step}
