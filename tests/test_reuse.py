"""`include` and `call`."""

import datetime as dt
import shutil

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import samefit as sf

TABLE = pa.table({"a": [1.0, None, 9.0], "b": [4, 16, None], "t": ["x", None, "yz"]})


def write(folder, **files):
    for name, text in files.items():
        path = folder / f"{name.replace('__', '/')}.yaml"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


def test_includes_nest_relative_to_their_files_and_the_fit_needs_none_of_them(samefit, tmp_path):
    write(
        tmp_path / "recipes",
        main="steps:\n- include: {recipe: parts/tidy.yaml, params: {column: a, more: [b]}}\n- drop: t",
        parts__tidy="""
params: {factor: 2}
steps:
  - include: {recipe: ../fill.yaml, params: {columns: [${column}, ${more}]}}
  - derive:
      ${column}_big: ${column} * ${factor}
      literal: "'$${column}'"
""",
        fill="steps: [impute: {columns: ${columns}}]",
    )
    steps = [sf.impute(["a", "b"]), sf.derive(a_big="a * 2", literal="'${column}'"), sf.drop("t")]
    assert sf.Recipe.from_yaml(tmp_path / "recipes/main.yaml").to_dict() == sf.Recipe(*steps).to_dict()
    pl.from_arrow(TABLE).write_parquet(tmp_path / "in.parquet")
    assert "input" in samefit("fit", "recipes/main.yaml", "in.parquet", "-o", "recipes/fill.yaml", code=2).stderr
    samefit("fit", "recipes/main.yaml", "in.parquet", "-o", "f.json")
    shutil.rmtree(tmp_path / "recipes")
    assert ".yaml" not in (tmp_path / "f.json").read_text()
    assert sf.load(tmp_path / "f.json").transform(TABLE)["a_big"].to_pylist() == [2, 10, 18]


def test_a_file_can_be_used_twice_and_a_value_stays_one_value(tmp_path):
    write(tmp_path, fill="steps: [impute: {columns: ${c}, strategy: constant, value: ${v}}]")
    odd = "a: [b}, ${c} # '"
    steps = [
        sf.include(tmp_path / "fill.yaml", {"c": "t", "v": odd}),
        sf.include(tmp_path / "fill.yaml", {"c": "b", "v": 0}),
    ]
    assert sf.Recipe(*steps).fit(TABLE).transform_one({"a": 1, "b": None, "t": None}) == {"a": 1, "b": 0, "t": odd}


def test_invalid_reaches_the_included_steps(tmp_path):
    write(tmp_path, logs="steps: [log]")
    _, out = sf.Recipe(sf.include(tmp_path / "logs.yaml", invalid="missing")).fit_transform(pa.table({"x": [0, 1]}))
    assert out["x"].to_pylist() == [None, 0]


@pytest.mark.parametrize(
    ("text", "params", "complaint"),
    [
        ("steps: [include: {recipe: ./main.yaml}]", "{}", "cycle: part.yaml includes ./main.yaml includes part.yaml"),
        ("steps: [include: {recipe: absent.yaml}]", "{}", "absent.yaml"),
        ("steps: [drop: ${column}]", "{colum: a}", r"`\${column}` has no value.*`colum`"),
        ("params: {kind: ln}\nsteps: [log: {kind: ${kind}}]", "{knd: log2}", "no parameter `knd`.*`kind`"),
        ("steps: [filter: ${c} > 0]", "{c: [a, b]}", "one value"),
        ("target: a\nsteps: []", "{}", "In `part.yaml`: `target`"),
        ("steps: [scal: {}]", "{}", "line 2.*In `part.yaml`.*scale"),
    ],
)
def test_mistakes_in_includes(tmp_path, text, params, complaint):
    write(tmp_path, main=f"steps:\n- include: {{recipe: part.yaml, params: {params}}}", part=text)
    with pytest.raises(sf.Error, match=complaint):
        sf.Recipe.from_yaml(tmp_path / "main.yaml")


@pytest.mark.parametrize(("times", "value", "complaint"), [(2, "${p}", "10000 steps"), (1, "${p}${p}${p}", "MB long")])
def test_includes_that_multiply_are_refused(tmp_path, times, value, complaint):
    step = "- include: {recipe: f%d.yaml, params: {p: %s}}\n"
    write(
        tmp_path, f25="steps: [drop: ${p}]", **{f"f{n}": "steps:\n" + step % (n + 1, value) * times for n in range(25)}
    )
    with pytest.raises(sf.RecipeError, match=complaint):
        sf.Recipe(sf.include(tmp_path / "f0.yaml", {"p": "a"}))


def calling(outputs, columns=("a", "b", "t"), **options):
    return sf.call("f", list(columns), outputs=outputs, **options)


@pytest.mark.parametrize(
    ("format", "f"),
    [
        (None, lambda d: {"n": [t and len(t) for t in d["t"]], "sum": d["a"] + d["b"]}),
        ("pandas", lambda d: d.assign(sum=d.a + d.b, n=d.t.str.len()).sort_values("a", ascending=False)[["n", "sum"]]),
        ("arrow", lambda d: pa.table({"sum": pc.add(d["a"], d["b"]), "n": pc.utf8_length(d["t"])})),
        ("arrow", lambda d: pl.from_arrow(d).select(sum=pl.col("a") + pl.col("b"), n=pl.col("t").str.len_chars())),
    ],
)
def test_a_function_takes_and_gives_any_kind_of_batch(format, f):
    recipe, functions = sf.Recipe(calling({"sum": "float", "n": "integer"}, format=format)), {"f": f}
    fitted, out = recipe.fit_transform(TABLE, functions=functions)
    assert out.select(["sum", "n"]) == pa.table({"sum": [5.0, None, None], "n": [1, None, 2]})
    assert [fitted.transform_one(row, functions=functions) for row in TABLE.to_pylist()] == out.to_pylist()


def test_a_series_with_labels_of_its_own_is_taken_in_order():
    prices = pd.Series([10.0, 20.0, 30.0])
    recipe = sf.Recipe(calling({"price": "float"}, "k", format="pandas"))
    _, out = recipe.fit_transform(pa.table({"k": [2, 0, 1]}), functions={"f": lambda d: prices.loc[d["k"]]})
    assert out["price"].to_pylist() == [30, 10, 20]


def test_later_steps_learn_from_a_function_s_output():
    recipe, functions = (
        sf.Recipe(calling({"a": "float"}, "a"), sf.select("a"), sf.scale()),
        {"f": lambda d: np.sqrt(d["a"])},
    )
    fitted = recipe.fit(TABLE, functions=functions)
    np.testing.assert_array_equal(fitted.to_numpy(TABLE, functions=functions).ravel(), [-1, np.nan, 1])
    assert fitted.explain().formulas == {"a": "(f(a) - 2) / 1"}


def test_times_text_and_booleans_come_back():
    table = pa.table({"ts": [dt.datetime(2024, 2, 28, 23), None]})

    def f(batch):
        later = batch["ts"] + np.timedelta64(1, "D")
        return {"day": later.astype("datetime64[D]"), "known": ~np.isnat(later), "tag": np.array(["a", " "])}

    step = calling({"day": "date", "known": "boolean", "tag": "text"}, ["ts"])
    _, out = sf.Recipe(step, sf.drop("ts")).fit_transform(table, functions={"f": f})
    assert out.to_pydict() == {"day": [dt.date(2024, 2, 29), None], "known": [True, False], "tag": ["a", None]}


def test_batches_are_large_and_hold_only_the_rows_that_are_left():
    seen = []

    def f(batch):
        seen.append(len(batch["x"]))
        assert (batch["x"] % 3 != 0).all()
        return batch["x"] + 1

    x = np.arange(300_000)
    recipe = sf.Recipe(sf.filter("x % 3 <> 0 and x < 200000"), calling({"y": "float"}, "x"), sf.log("y"))
    fitted = recipe.fit(pa.table({"x": x}), functions={"f": f})
    seen.clear()
    out = fitted.transform(pd.DataFrame({"x": x}), functions={"f": f}, threads=3)
    np.testing.assert_allclose(out["y"], np.log(out["x"] + 1))
    assert sum(seen) == len(out) and len(seen) < 8 and min(seen) > 0


def test_running_without_the_function_is_a_clear_error(samefit, tmp_path):
    fitted = sf.Recipe(calling({"y": "float"})).fit(TABLE, functions={"f": lambda d: d["a"]})
    fitted.transform_one(TABLE.to_pylist()[0], functions={"f": lambda d: d["a"]})
    for run in (lambda: fitted.transform(TABLE)), (lambda: fitted.transform_one(TABLE.to_pylist()[0])):
        with pytest.raises(sf.RecipeError, match=r"step 1 \(call\).*`f` wasn't given.*functions="):
            run()
    fitted.save(tmp_path / "f.json")
    assert "from Python" in samefit("transform", "f.json", "-", "-o", "out.csv", stdin="a,b,t\n1,2,x\n", code=2).stderr
    assert not (tmp_path / "out.csv").exists()


def test_the_function_s_exception_is_the_cause():
    fitted = sf.Recipe(calling({"y": "float"})).fit(TABLE)
    for run, data in (fitted.transform, TABLE), (fitted.transform_one, TABLE.to_pylist()[0]):
        with pytest.raises(sf.FunctionError, match="`f` failed. KeyError: 'typo'") as caught:
            run(data, functions={"f": lambda d: d["typo"]})
        assert (caught.value.step, type(caught.value.__cause__)) == ("call", KeyError)

    def interrupted(_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fitted.transform(TABLE, functions={"f": interrupted})


@pytest.mark.parametrize(
    ("f", "complaint"),
    [
        (lambda d: d["a"][:2], "given 3 rows, and returned 2"),
        (lambda d: d["a"] / 2, r"float for `y` \(such as 0.5\).*integer"),
        (lambda d: d["t"], "text for `y`"),
        (lambda d: [[1], [2], [3]], "for `y`"),
        (lambda d: {"z": d["a"]}, r"\['z'\].*declares \['y'\]"),
        (lambda d: None, "NoneType"),
        (lambda d: 1.0, "one value for each row"),
    ],
)
def test_a_result_that_is_not_as_declared_is_refused(f, complaint):
    with pytest.raises(sf.Error, match=complaint):
        sf.Recipe(calling({"y": "integer"})).fit_transform(TABLE, functions={"f": f})


def test_long_keys_are_never_rounded():
    table, functions = pa.table({"k": [2**60 + 1, None]}), {"f": lambda d: d["k"]}
    with pytest.raises(sf.FunctionError, match="format: pandas"):
        sf.Recipe(calling({"y": "integer"}, "k")).fit_transform(table, functions=functions)
    _, out = sf.Recipe(calling({"y": "integer"}, "k", format="pandas")).fit_transform(table, functions=functions)
    assert out["y"] == table["k"]


def test_a_function_cannot_carry_the_target_into_a_feature():
    with pytest.raises(sf.RecipeError, match="leak"):
        sf.Recipe(calling({"y": "float"}), target="a").check(TABLE)
