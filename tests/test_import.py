"""scikit-learn pipelines give the same features once imported, and what can't be kept is refused by name."""

import io
import json
import pickle
import shutil

import defaults
import numpy as np
import pandas as pd
import pytest
from dice import DATA, assert_close, real_tables
from pipelines import assert_agrees, dense, function, imported, sweep
from sklearn import preprocessing as P
from sklearn.base import clone
from sklearn.cluster import KMeans
from sklearn.compose import ColumnTransformer, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import FeatureUnion, Pipeline, make_pipeline, make_union

import samefit as sf

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::RuntimeWarning")
NAN = np.nan
PENGUINS = pd.read_csv(DATA / "penguins.csv")
MEASURES = ["bill_length_mm", "bill_depth_mm", "body_mass_g"]


@pytest.fixture(scope="module")
def tables():
    return real_tables()


def frame(**columns):
    return pd.DataFrame(columns)


def objects(*values):
    return frame(c=pd.Series(values, dtype=object))


def usual():
    amounts = make_pipeline(SimpleImputer(strategy="median", add_indicator=True), P.StandardScaler())
    levels = make_pipeline(SimpleImputer(strategy="constant", fill_value="?"), P.OneHotEncoder(handle_unknown="ignore"))
    return ColumnTransformer([("num", amounts, MEASURES), ("cat", levels, ["island", "sex", "year"])])


@pytest.mark.parametrize("seed", range(100))
def test_a_sweep_of_the_options_agrees_on_real_tables(tables, seed):
    sweep(seed, *tables[seed % 4])


@pytest.mark.parametrize(
    "model", [LogisticRegression(), RandomForestClassifier(20), HistGradientBoostingClassifier(max_iter=5), KMeans(3)]
)
def test_a_final_estimator_is_left_out_and_predicts_the_same(tables, model):
    train, new = tables[0]
    new = new.assign(year=new.year.fillna(2007).astype(int))
    source = Pipeline([("prepare", usual()), ("rest", make_pipeline("passthrough", model))]).fit(train, train.species)
    with pytest.warns(sf.ImportNote, match=rf"final estimator, `rest__\w+` \({type(model).__name__}\), is left out"):
        fitted = sf.from_sklearn(source)
    np.testing.assert_array_equal(fitted.to_numpy(new), source[0].transform(new))
    np.testing.assert_array_equal(model.predict(fitted.to_numpy(new)), source.predict(new))


def test_the_recipe_finds_the_levels_of_other_rows():
    source = make_pipeline(usual(), P.MaxAbsScaler())
    recipe = imported(clone(source).fit(PENGUINS[PENGUINS.year < 2009].query("island != 'Dream'"))).recipe
    again, source = recipe.fit(PENGUINS), source.fit(PENGUINS)
    assert again.feature_names == list(source.get_feature_names_out())
    assert_close(again.to_numpy(PENGUINS), source.transform(PENGUINS))


def test_the_command_prints_the_recipe_and_applies_the_file(samefit, tmp_path):
    source = make_column_transformer(
        (P.OneHotEncoder(), ["sex"]), (P.RobustScaler(), MEASURES), remainder="passthrough"
    )
    source.set_params(onehotencoder__sparse_output=False).set_output(transform="pandas").fit(PENGUINS)
    fitted = imported(source)
    fitted.save(tmp_path / "fitted.json")
    assert sf.Recipe.from_yaml(samefit("explain", "fitted.json", "--recipe").stdout) == fitted.recipe
    out = samefit("transform", "fitted.json", DATA / "penguins.csv", "-o", "-").stdout
    for found in pd.read_csv(io.StringIO(out)), pickle.loads(pickle.dumps(fitted)).transform(PENGUINS):
        pd.testing.assert_frame_equal(found, source.transform(PENGUINS), check_dtype=False)
    row = fitted.transform_one(PENGUINS.iloc[0].to_dict())
    assert row == source.transform(PENGUINS[:1]).iloc[0].to_dict()


def test_a_pipeline_fitted_on_an_array_takes_names():
    X = PENGUINS[MEASURES].to_numpy()
    source = make_column_transformer((SimpleImputer(), [2, 0]), (P.MinMaxScaler(), slice(-2, None))).fit(X)
    for names in ["x0", "x1", "x2"], MEASURES:
        fitted = sf.from_sklearn(source, columns=names if names is MEASURES else None)
        assert fitted.feature_names == list(source.get_feature_names_out(names))
        np.testing.assert_array_equal(fitted.to_numpy(pd.DataFrame(X, columns=names)), source.transform(X))
    with pytest.raises(sf.RecipeError, match="has 1 names, and the pipeline takes 3"):
        sf.from_sklearn(source, columns=["a"])


IGNORE = {"handle_unknown": "ignore"}
CODED = {"handle_unknown": "use_encoded_value", "unknown_value": -1}
CORNERS = {
    "None is the only gap": (P.OneHotEncoder(**IGNORE), objects("b", None, "a"), objects(None, "z", "a")),
    "None has a code": (P.OrdinalEncoder(**CODED), objects("b", None, "a"), objects(None, "z", "a")),
    "None is filled": (
        make_pipeline(SimpleImputer(missing_values=None, strategy="most_frequent"), P.OrdinalEncoder()),
        objects("b", None, "a", "b"),
        objects(None, "a"),
    ),
    "blank text is the only gap": (P.OneHotEncoder(drop="first", **IGNORE), objects("b", " ", "a"), objects(" ", "z")),
    "an unseen gap": (P.OrdinalEncoder(**CODED), frame(c=[1.5, 2.5]), frame(c=[NAN, 2.5])),
    "booleans": (P.OneHotEncoder(drop="if_binary"), frame(c=[True, False], d=[True, True]), frame(c=[False], d=[True])),
    "large integers": (P.OneHotEncoder(**IGNORE), frame(c=[2**60, 2**60 + 1]), frame(c=[2**60 + 1, 2**60 + 2])),
    "odd floats": (P.OneHotEncoder(), frame(c=[1e16, -0.0, 1e-7, NAN]), frame(c=[0.0, NAN])),
    "categoricals": (P.OneHotEncoder(), frame(c=pd.Categorical(["b", "a", None], ["z", "b", "a"])), None),
    "listed levels": (
        P.OneHotEncoder(categories=[["z", "b", "a", NAN]], drop=["b"], min_frequency=1),
        objects("b", "a"),
        objects("z", NAN, "a"),
    ),
    "a dropped gap": (P.OneHotEncoder(drop=[NAN]), frame(c=[1, NAN, 2]), None),
    "listed codes": (
        P.OrdinalEncoder(categories=[["z", "b"], [1, 5, NAN]], encoded_missing_value=7, **CODED),
        frame(c=["b", "q"], d=[1.0, 5.0]),
        frame(c=["z", NAN], d=[NAN, 3]),
    ),
    "levels that clash": (
        P.OneHotEncoder(min_frequency=2, feature_name_combiner=lambda *parts: repr(parts)),
        frame(a=["b_c", "b_c", "nan", "nan", NAN, NAN, "x"], a_b=["c"] * 7),
        None,
    ),
    "odd names": (
        make_union(P.StandardScaler(), P.Binarizer()),
        frame(**{"a`b": [1, 2], "null": [0, 3], "invalid": [1, 5], "x_*": [1, 2], "{}": [3, 4], "a.b c": [0, 1]}),
        None,
    ),
    "a marker": (
        SimpleImputer(missing_values=-1, add_indicator=True),
        frame(c=[1, -1, 4], d=[1, 2, 3]),
        frame(c=[-1], d=[-1]),
    ),
    "a text marker": (
        make_pipeline(SimpleImputer(missing_values="it's ?", strategy="most_frequent"), P.OneHotEncoder()),
        objects("a", "it's ?", "b", "b"),
        None,
    ),
    "an empty column is dropped": (
        SimpleImputer(add_indicator=True),
        frame(c=[NAN, NAN], d=[1, NAN]),
        frame(c=[1.0], d=[NAN]),
    ),
    "an empty column is kept": (SimpleImputer(keep_empty_features=True), frame(c=[NAN, NAN]), frame(c=[1, NAN])),
    "an empty column is scaled": (
        make_union(
            P.StandardScaler(),
            P.MinMaxScaler(clip=True),
            P.RobustScaler(),
            P.QuantileTransformer(),
            P.OrdinalEncoder(**CODED),
        ),
        frame(c=[NAN, NAN], d=[1, 2]),
        frame(c=[1, NAN], d=[1, 3]),
    ),
    "nearly constant": (
        make_union(P.StandardScaler(), P.MinMaxScaler(), P.MaxAbsScaler(), P.RobustScaler()),
        frame(c=[0.3, 0.1 + 0.2, 0.3], d=[1e-20, 2e-20, 0]),
        frame(c=[0.4], d=[1.0]),
    ),
    "a large offset": (P.MinMaxScaler(), frame(c=1.7e9 + np.arange(7) / 3), None),
    "tiny ranks": (
        P.QuantileTransformer(output_distribution="normal"),
        frame(c=np.arange(9) * 4e-8, d=[1] * 9),
        frame(c=[1e-8, 1.5e-7, 3e-7], d=[0, 1, 2]),
    ),
    "one row": (
        make_union(P.StandardScaler(), P.KBinsDiscretizer(), P.OneHotEncoder(drop="first")),
        frame(c=[2.0]),
        None,
    ),
    "Box-Cox": (P.PowerTransformer("box-cox"), PENGUINS[MEASURES], None),
    "float32 bins": (P.KBinsDiscretizer(3, strategy="uniform", dtype=np.float32), frame(c=[0, 0.7, 1.4, 2.1]), None),
    "k-means bins": (P.KBinsDiscretizer([2, 3, 4], strategy="kmeans"), PENGUINS[MEASURES].dropna(), None),
    "a text passes an indicator": (MissingIndicator(features="all"), frame(c=["a", NAN], d=[1, NAN]), None),
    "clip": (function(np.clip, kw_args={"a_min": 2, "a_max": None}), frame(c=[1, 5, NAN]), None),
    "flags of flags": (
        make_pipeline(P.OneHotEncoder(sparse_output=False), make_union(P.OneHotEncoder(), P.MaxAbsScaler())),
        objects("a", "b", "c"),
        None,
    ),
    "thousands of columns": (
        make_pipeline(SimpleImputer(), P.StandardScaler(), P.Binarizer()),
        pd.DataFrame(np.random.default_rng(0).normal(size=(5, 3000))).add_prefix("c"),
        None,
    ),
}


@pytest.mark.parametrize("source, train, new", CORNERS.values(), ids=CORNERS)
def test_corners_agree(source, train, new):
    fitted = assert_agrees(source.fit(train), train, train if new is None else new)
    assert fitted.feature_names == list(source.get_feature_names_out())
    assert fitted.to_numpy(train[:0]).shape == (0, len(fitted.feature_names))


NUMPY = """abs arccos arcsin arctan cbrt ceil cos cosh deg2rad degrees exp expm1 fabs floor log log10 log1p log2
negative rad2deg radians rint round sign sin sinh sqrt square tan tanh"""


@pytest.mark.parametrize("name", NUMPY.split())
def test_numpy_functions_agree_outside_their_domains_too(name):
    table = frame(x=[-2.5, -1, -0.5, 0, 0.5, 1, 3.5, 800, NAN], n=range(-2, 7))
    assert assert_agrees(P.FunctionTransformer(getattr(np, name)).fit(table), table).feature_names == ["x", "n"]


@pytest.mark.parametrize(
    "source", [P.MinMaxScaler(), P.RobustScaler(), SimpleImputer(strategy="constant", fill_value=0.1)]
)
def test_float32_is_noted_and_computed_as_float64(source):
    narrow = PENGUINS[MEASURES].astype("float32")
    with pytest.warns(sf.ImportNote, match="fitted on float32"):
        fitted = sf.from_sklearn(source.fit(narrow))
    np.testing.assert_array_equal(fitted.to_numpy(narrow), source.transform(narrow.astype(float)))


def test_a_target_encoder_names_its_label():
    X, source = PENGUINS[["island", "sex"]], P.TargetEncoder()
    fitted = assert_agrees(source.fit(X, PENGUINS.species), X, target="species")
    assert_close(fitted.recipe.fit(PENGUINS).to_numpy(X, in_sample=True), source.transform(X))


@pytest.mark.parametrize(
    "source, new",
    [
        (P.OneHotEncoder(), 3),
        (P.OneHotEncoder(max_categories=2), NAN),
        (P.OrdinalEncoder(), NAN),
        (P.KBinsDiscretizer(2), NAN),
        (P.Binarizer(), NAN),
        (MissingIndicator(), NAN),
        (P.PowerTransformer("box-cox"), 0),
        (make_pipeline(function(np.log), P.StandardScaler()), 0),
    ],
)
def test_what_the_source_refuses_is_refused(source, new):
    fitted = imported(source.fit(frame(c=[1.0, 2.0, 2.0])))
    with pytest.raises(ValueError):
        source.transform(frame(c=[new]))
    with pytest.raises(sf.DataError, match="`c`"):
        fitted.to_numpy(frame(c=[new]))


class Doubling(P.StandardScaler):
    def transform(self, X):
        return 2 * super().transform(X)


def log(x):
    return x


PLAIN = frame(c=[1.0, 2.0, 4.0])
REFUSED = {
    "PCA": (PCA(), PLAIN, "No step does"),
    "a subclass": (Doubling(), PLAIN, "test_import.Doubling"),
    "a function of one's own": (P.FunctionTransformer(log), PLAIN, "Its function is `log`"),
    "an argument": (function(np.round, kw_args={"decimals": 1}), PLAIN, "passes `decimals`"),
    "limits by column": (function(np.clip, kw_args={"a_min": [2], "a_max": 3}), PLAIN, "a_min"),
    "a strategy of one's own": (SimpleImputer(strategy=np.max), PLAIN, "`strategy`"),
    "None and NaN": (P.OneHotEncoder(), objects("a", None, NAN), "gaps of several kinds"),
    "blank and NaN": (P.TargetEncoder(cv=2), objects("a", "", NAN), "gaps of several kinds"),
    "None left by an imputer": (
        make_pipeline(SimpleImputer(strategy="constant"), P.OrdinalEncoder()),
        objects("a", None, NAN),
        "gaps of several kinds",
    ),
    "a blank fill": (SimpleImputer(strategy="constant", fill_value=""), objects("a", "b", NAN), "blank text"),
    "times": (P.OneHotEncoder(), frame(c=pd.to_datetime(["2024-01-01"] * 3)), "`categories_`"),
    "sparse ranks": (make_pipeline(P.OneHotEncoder(), P.QuantileTransformer()), PLAIN, "sparse"),
}


@pytest.mark.parametrize("stage, train, reason", REFUSED.values(), ids=REFUSED)
def test_what_cannot_be_kept_is_refused_by_name(stage, train, reason):
    source = Pipeline([("outer", FeatureUnion([("inner", stage)]))]).fit(train, [0.5, 1.5, 2.5])
    with pytest.raises(sf.RecipeError, match=rf"The stage `outer__inner\w*` \(\w+\) can't be imported.*{reason}"):
        sf.from_sklearn(source)


@pytest.mark.parametrize(
    "source",
    [
        usual(),
        P.StandardScaler(),
        make_pipeline(P.OneHotEncoder()),
        make_pipeline(P.StandardScaler(), PCA()).fit(PLAIN),
        None,
        "model.pkl",
        GridSearchCV(KMeans(), {"n_clusters": [1]}, cv=2).fit(PLAIN),
    ],
)
def test_anything_but_a_fitted_transformer_is_refused(source):
    with pytest.raises(sf.RecipeError, match="can't be imported"):
        sf.from_sklearn(source)


def test_a_sparse_result_is_the_same():
    source = make_pipeline(usual().set_params(sparse_threshold=1.0), P.StandardScaler(with_mean=False)).fit(PENGUINS)
    np.testing.assert_array_equal(dense(imported(source).to_sparse(PENGUINS)), dense(source.transform(PENGUINS)))


@pytest.mark.parametrize("case", defaults.CASES)
def test_the_table_of_defaults_is_true(case):
    source, step = defaults.choose(
        case,
        standard_scaling=(P.StandardScaler(), sf.scale()),
        min_max=(P.MinMaxScaler(), sf.scale(method="minmax")),
        robust_scaling=(P.RobustScaler(), sf.scale(method="robust")),
        filling=(SimpleImputer(), sf.impute()),
        filling_with_the_median=(SimpleImputer(strategy="median"), sf.impute(strategy="median")),
        filling_with_the_mean=(SimpleImputer(strategy="mean"), sf.impute(strategy="mean")),
        codes=(P.OrdinalEncoder(), sf.ordinal()),
        one_hot=(P.OneHotEncoder(), sf.one_hot()),
        assembling=(make_column_transformer(("passthrough", ["x"])), sf.select("x")),
        logarithm=(P.FunctionTransformer(np.log), sf.log()),
    )
    (train, new), row = (table.to_pandas() for table in defaults.tables(case)), defaults.CASES[case]
    assert defaults.shown(lambda: dense(source.fit(train).transform(new)), ValueError) == row["scikit-learn"]
    assert defaults.shown(lambda: imported(source).to_numpy(new), sf.Error) == row["scikit-learn"]
    assert defaults.shown(lambda: sf.Recipe(step).fit(train).to_numpy(new), sf.Error) == row["samefit"]


SPARK_MODEL = DATA.parent / "examples/spark-model"


def test_a_model_saved_by_spark_3_5_is_imported_with_no_jvm(samefit, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    report = json.loads(samefit("import", SPARK_MODEL, "-o", "fitted.json", "--json").stdout)
    assert "is left out" in report["notes"][0]
    samefit("transform", "fitted.json", DATA / "penguins.csv", "-o", "out.parquet")
    out, expected = (
        pd.read_parquet(tmp_path / "out.parquet"),
        pd.read_parquet(DATA.parent / "tests/stored/spark-3.5.parquet"),
    )
    np.testing.assert_array_equal(out[report["features"]].to_numpy(float), np.stack(expected.features))
    assert out.label.tolist() == expected.label.tolist()


@pytest.mark.parametrize(
    "files, text, message",
    [
        ("metadata/part*", "{}", "isn't a saved Spark ML model"),
        ("stages/0*/metadata/part*", None, "isn't a saved Spark ML model"),
        ("stages/0*/data/part*", "PAR1", "0_Imputer"),
        ("stages/0*/data/part*", None, "no data files"),
    ],
)
def test_a_damaged_spark_model_is_refused(samefit, tmp_path, files, text, message):
    for path in shutil.copytree(SPARK_MODEL, tmp_path / "model").glob(files):
        path.unlink() if text is None else path.write_text(text)
    assert message in samefit("import", "model", "-o", "fitted.json", code=2).stderr
    assert not (tmp_path / "fitted.json").exists()


def test_the_command_keeps_its_inputs_and_suggests_a_vector(samefit, tmp_path):
    metadata = next(shutil.copytree(SPARK_MODEL, tmp_path / "model").glob("metadata/part*"))
    samefit("import", "model", "-o", metadata, code=2)
    assert "Did you mean `features`" in samefit("import", "model", "--vector", "feature", "-o", "-", code=2).stderr
