"""What the tests of profiles, suggestions and drift share."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from scipy import stats

import samefit as sf

DATA = Path(__file__).parent.parent / "data"
TABLES = ["penguins.csv", "penguins_raw.csv", "planes.csv", "weather.csv", "flights.csv.gz"]
ODD_NAMES = ["<script>alert(1)</script>", "a\nb: [c]", "it's `x`", '"q" # \\', "no", "007", "größe\u2028", " ", "${x}"]


def load(path, **read):
    return sf.Recipe(read=read).fit_transform(path)[1]


def gappy(values, missing):
    return pa.array(values, mask=np.asarray(missing))


def kinds(report):
    return {(finding["column"], finding["kind"]) for finding in report.findings}


def halves(table, seed):
    order = np.random.default_rng(seed).permutation(table.num_rows)
    plain = pa.table([c.cast(pa.string()) if c.type == pa.string_view() else c for c in table], table.column_names)
    return [plain.take(rows) for rows in np.array_split(order, 2)]


def signups(rows, seed, broken=False):
    """5% have no phone. Once one channel's form is broken, 40% have none."""
    rng = np.random.default_rng(seed)
    channel = rng.choice(["web", "app", "store", "partner"], rows, p=[0.35, 0.4, 0.15, 0.1])
    lost = rng.random(rows) < np.where((channel == "app") & broken, 0.925, 0.05)
    return pa.table(
        {
            "id": np.arange(rows) + seed * rows,
            "at": np.datetime64("2024-01-01", "s") + rng.integers(0, 86400 * 28, rows) + seed * 86400 * 28,
            "device": np.where((channel == "app") | (rng.random(rows) < 0.3), "mobile", "desktop"),
            "region": rng.choice(list("NESW"), rows),
            "channel": channel,
            "age": rng.normal(40, 10, rows).round(),
            "phone": gappy(np.char.add("+49 ", rng.integers(10**9, 10**10, rows).astype(str)), lost),
        }
    )


def assert_agrees_with_scipy(profile, table):
    assert profile["rows"] == table.num_rows
    for name, found in profile.columns.items():
        column = table[name]
        if found["type"] == "text":
            counts = pc.value_counts(column.cast(pa.string()).drop_null()).to_pylist()
            counts = sorted(([c["values"], c["counts"]] for c in counts), key=lambda c: (-c[1], c[0].encode()))
            running = np.cumsum([count for _, count in counts])
            assert found["levels"] == counts[: len(found["levels"])]
            assert (found["distinct"], found["cover_80"]) == (len(counts), 1 + (running < 0.8 * running[-1]).sum())
        elif found["type"] in ("integer", "float"):
            x, numbers = column.drop_null().to_numpy().astype(float), found["numbers"]
            x = x[np.isfinite(x)]
            quantiles = np.quantile(x, [float(share) for share in numbers["quantiles"]])
            assert list(numbers["quantiles"].values()) == pytest.approx(quantiles, rel=1e-12), name
            assert [numbers["mean"], numbers["deviation"]] == pytest.approx([x.mean(), x.std()], rel=1e-10), name
            assert numbers["skewness"] == (pytest.approx(stats.skew(x), abs=1e-9) if x.std() else None), name
            ends = [x.min(), x.max(), (x == 0).sum(), (x < 0).sum(), (x == x.min()).sum(), (x == x.max()).sum()]
            assert [numbers[key] for key in ("min", "max", "zeros", "negatives", "at_min", "at_max")] == ends, name
            assert numbers["histogram"]["counts"] == np.histogram(x, numbers["histogram"]["edges"])[0].tolist(), name
            distinct = len(np.unique(x)) + len(np.unique(column.filter(pc.is_inf(column)).to_numpy()))
            assert found["distinct"] == pytest.approx(distinct, rel=0.12 if found["estimated"] else 0), name


def assert_runs_unedited(samefit, folder, path, *options):
    """Gives the features, which must be finite numbers."""
    (folder / "recipe.yaml").write_text(samefit("suggest", path, *options).stdout, encoding="utf-8")
    samefit("run", "recipe.yaml", path, "-o", "out.parquet", "--rejects", "rejects.csv", "--save", "fitted.json")
    names = sf.load(folder / "fitted.json").feature_names
    features = np.column_stack(
        [column.to_numpy().astype(float) for column in load(folder / "out.parquet").select(names)]
    )
    assert np.isfinite(features).all()
    return features
