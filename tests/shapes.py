"""Holds the steps that reshape numbers to scikit-learn, SciPy and NumPy, one column at a time."""

import warnings

import numpy as np
import pyarrow as pa
from peers import learned
from scipy import stats
from sklearn.preprocessing import KBinsDiscretizer, QuantileTransformer

import samefit as sf


def run(step, x, new=None):
    """The step fitted on the column `x`, and what it makes of `new`, or of `x`."""
    fitted = sf.Recipe(step).fit(pa.table({"x": x}))
    return fitted, fitted.to_numpy(pa.table({"x": x if new is None else new})).squeeze()


def assert_clip_agrees(x):
    _, out = run(sf.clip(quantiles=[0.01, 0.99]), x)
    np.testing.assert_allclose(out, np.clip(x, *np.nanquantile(x, [0.01, 0.99])), rtol=1e-15)


def assert_bins_agree(x):
    """Uniform bins are the same. Quantile bins are too, but for the empty ones and one for the minimum."""
    x = x[~np.isnan(x)]
    uniform = KBinsDiscretizer(7, encode="ordinal", strategy="uniform", subsample=None).fit_transform(x[:, None])
    np.testing.assert_array_equal(run(sf.bin(count=7, method="uniform"), x)[1], uniform[:, 0])

    peer = KBinsDiscretizer(8, encode="ordinal", quantile_method="linear", subsample=None)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Bins whose width are too small")
        edges = peer.fit(x[:, None]).bin_edges_[0][1:-1]
    # scikit-learn loses an edge that is tied with either end.
    lost = [x[x > x.min()].min()] * bool(np.quantile(x, 1 / 8) == x.min())
    lost += [x.max()] * bool(np.quantile(x, 7 / 8) == x.max())
    expected = np.unique(np.digitize(x, np.sort([*edges, *lost])), return_inverse=True)[1]
    np.testing.assert_array_equal(run(sf.bin(count=8), x)[1], expected)


def assert_quantiles_agree(x):
    """To rounding, except that scikit-learn's own rounding can move either end of a tie by one quantile."""
    present = x[~np.isnan(x)]
    count = min(1000, len(present))
    expected = QuantileTransformer(n_quantiles=count, subsample=None).fit_transform(x[:, None])[:, 0]
    fitted, out = run(sf.quantile(), x)
    np.testing.assert_allclose(out, expected, rtol=0, atol=0.501 / (count - 1))
    quantiles = np.quantile(present, np.linspace(0, 1, count))
    np.testing.assert_allclose(learned(fitted, "quantile")["x"]["quantiles"], quantiles, atol=1e-10 * np.ptp(present))

    limit = -stats.norm.ppf(1e-7)
    normal = np.clip(stats.norm.ppf(out), -limit, limit)
    np.testing.assert_allclose(run(sf.quantile(output="normal"), x)[1], normal, rtol=1e-13, atol=1e-15)


def assert_power_agrees(x):
    """The exponent to 1e-4, unless SciPy's overflows or merges values. Given the exponent, the values to 1e-12."""
    present = x[~np.isnan(x)]
    distinct = np.unique(present)
    for method, peer in [("yeo_johnson", stats.yeojohnson), ("box_cox", stats.boxcox)][: 1 + (distinct[0] > 0)]:
        fitted, out = run(sf.power(method=method), x)
        exponent = learned(fitted, "power")["x"]["exponent"]
        np.testing.assert_allclose(out[~np.isnan(x)], peer(present, exponent), rtol=1e-12)
        assert np.isfinite(np.nanvar(out))
        assert len(np.unique(out[~np.isnan(x)])) == len(distinct)

        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The optimal lambda")
            theirs = peer(present)[1]
        results = peer(distinct, theirs)
        if np.abs(results).max() < 1e80 and (np.diff(results) > 1e-13 * np.abs(results[1:])).all():
            np.testing.assert_allclose(exponent, theirs, rtol=1e-4, atol=1e-4)


AGREEMENTS = [assert_clip_agrees, assert_bins_agree, assert_quantiles_agree, assert_power_agrees]


def assert_each_number_agrees(frame, agreement):
    for name, column in frame.select_dtypes("number").items():
        if column.nunique() > 1:
            print(name)
            agreement(column.to_numpy(float))
