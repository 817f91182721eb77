"""Seeded scikit-learn pipelines over any table, and the comparison of one with its import."""

import warnings

import numpy as np
import pandas as pd
from dice import TOLERANCE, Dice, assert_close, numbers, texts
from scipy import sparse
from sklearn import preprocessing as P
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.pipeline import FeatureUnion, make_pipeline

import samefit as sf


def scaler(dice, is_sparse=False):
    centres = dice.flip() and not is_sparse
    robust = {"quantile_range": dice.of((25, 75), (10, 90), (60, 95)), "unit_variance": dice.flip()}
    return dice.of(
        P.StandardScaler(with_mean=centres, with_std=dice.of(True, True, False)),
        P.RobustScaler(with_centering=centres, with_scaling=dice.of(True, True, False), **robust),
        P.MaxAbsScaler(clip=dice.flip()),
        *([] if is_sparse else [P.MinMaxScaler(dice.of((0, 1), (-1, 3)), clip=dice.flip())]),
    )


def for_numbers(dice):
    strategy = dice.of("mean", "median", "most_frequent", "constant")
    fill = SimpleImputer(strategy=strategy, fill_value=-1, keep_empty_features=dice.flip())
    flagged = SimpleImputer(strategy=strategy, fill_value=-1, add_indicator=True)
    bins = P.KBinsDiscretizer(
        dice.of(2, 5, 12),
        encode=dice.of("ordinal", "onehot", "onehot-dense"),
        strategy=dice.of("uniform", "quantile", "quantile"),
        quantile_method=dice.of("linear", "inverted_cdf", "averaged_inverted_cdf"),
    )
    ranks = P.QuantileTransformer(n_quantiles=dice.of(10, 100), output_distribution=dice.of("uniform", "normal"))
    return dice.of(
        [scaler(dice)],
        [flagged, scaler(dice)],
        [fill, bins],
        [fill, P.Binarizer(threshold=dice.of(0, 10.5))],
        [ranks],
        [scaler(dice), P.PowerTransformer(standardize=dice.flip())],
        [function(np.abs), function(dice.of(np.log1p, np.sqrt, np.cbrt, np.tanh)), scaler(dice)],
        [MissingIndicator(features=dice.of("all", "missing-only"), error_on_new=False)],
        [FeatureUnion([("a", scaler(dice)), ("b", "passthrough"), ("c", ranks)], transformer_weights={"a": 0.3})],
    )


def function(f, **options):
    return P.FunctionTransformer(f, feature_names_out="one-to-one", **options)


def for_levels(dice):
    lumping = {"min_frequency": dice.of(None, None, 20, 0.05), "max_categories": dice.of(None, 1, 2, 4, 30)}
    encoder = dice.of(
        P.OneHotEncoder(
            drop=dice.of(None, "first", "if_binary"),
            handle_unknown=dice.of("ignore", "infrequent_if_exist", "warn"),
            sparse_output=dice.flip(),
            **lumping,
        ),
        P.OrdinalEncoder(
            handle_unknown="use_encoded_value",
            unknown_value=dice.of(-1, np.nan, 9999),
            encoded_missing_value=dice.of(np.nan, -2),
            **lumping,
        ),
        P.TargetEncoder(smooth=dice.of("auto", 3.0)),
    )
    return [*dice.of([], [], [SimpleImputer(strategy="most_frequent")]), encoder]


def pipeline(seed, table):
    """Branches may share columns, and pick them in any way."""
    dice, names, branches = Dice(seed), list(table), []
    few = [name for name in table if table[name].nunique() < 300]
    for at in range(dice.randint(2, 4)):
        kind = dice.of(numbers, texts) if at else numbers
        is_encoded = kind is texts or dice.of(False, False, False, True)
        columns = dice.some([name for name in kind(table) if name in few or not is_encoded])
        picked = dice.of(
            columns,
            [names.index(name) for name in columns],
            [name in columns for name in names],
            slice(columns[0], columns[0]),
            make_column_selector(f"^(?:{'|'.join(columns)})$"),
        )
        branches.append((f"b{at}", make_pipeline(*(for_levels if is_encoded else for_numbers)(dice)), picked))
    rest = dice.of("drop", "passthrough", scaler(dice))
    is_sparse = dice.flip()
    whole = ColumnTransformer(
        [*branches, ("text", "drop", texts(table))],
        remainder=rest,
        sparse_threshold=float(is_sparse),
        transformer_weights=dice.of(None, {"b1": 2.5}),
        verbose_feature_names_out=dice.of(True, "{feature_name} of {transformer_name}"),
    )
    return make_pipeline(whole, *dice.of([], [scaler(dice, is_sparse)]))


def label(seed, rows):
    rng = np.random.default_rng(seed)
    return [rng.normal(size=rows), rng.choice(["no", "yes"], rows), rng.choice([3, 5, 8], rows)][seed % 3]


def dense(matrix):
    return np.asarray(matrix.toarray() if sparse.issparse(matrix) else matrix, dtype=float)


def imported(source, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", sf.ImportNote)
        return sf.from_sklearn(source, **options)


def assert_agrees(source, *tables, tolerance=TOLERANCE, **options):
    """Returns the import, once it has been through its file."""
    fitted = sf.Fitted.from_json(imported(source, **options).to_json())
    for table in tables:
        expected = dense(source.transform(table))
        assert_close(fitted.to_numpy(table), expected, tolerance)
        row = fitted.transform_one(table.iloc[:1].to_dict("records")[0])
        assert_close(np.array([[row[name] for name in fitted.feature_names]], float), expected[:1], tolerance)
    return fitted


def sweep(seed, train, new):
    """The import gives its source's features, and its recipe learns from other rows what the source learns."""
    source = pipeline(seed, train).fit(train, label(seed, len(train)))
    kinds = {type(part) for part in source.get_params().values()}
    # Powers and the like may differ in their last bit. Where they are nearly equal, scaling them magnifies that.
    is_curved = kinds & {P.PowerTransformer, P.FunctionTransformer}
    fitted = assert_agrees(source, train, new, tolerance=1e-11 if is_curved else TOLERANCE)
    assert fitted.feature_names == list(source.get_feature_names_out())
    again = sf.Recipe.from_yaml(fitted.recipe.to_yaml()).fit(
        pd.concat([train, pd.Series(label(seed, len(train)), name="target")], axis=1)
    )
    assert again.feature_names == fitted.feature_names
    # The search for an exponent ends elsewhere, and scikit-learn fits later steps on out-of-fold encodings.
    if P.PowerTransformer not in kinds and not (P.TargetEncoder in kinds and len(source) > 1):
        # Whether two quantiles tie can follow their last bit.
        share = 0.998 if P.QuantileTransformer in kinds else 1
        assert np.isclose(again.to_numpy(new), fitted.to_numpy(new), 1e-9, 1e-9, equal_nan=True).mean() >= share
