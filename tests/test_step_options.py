"""The options that imports need refuse what makes no sense, and encoders refuse numbers held as text."""

import pyarrow as pa
import pytest

import samefit as sf

TABLE = pa.table({"x": [-1.0, 2.0, None], "c": ["a", "b", None], "c_x": [1, 2, 3]})


@pytest.mark.parametrize("step", [sf.one_hot, sf.ordinal, sf.frequency, sf.target_encode])
def test_a_selector_refuses_numbers_held_as_text(step):
    table = pa.table({"total": [f"{n}.5" for n in range(200)] + ["n/a", None], "y": range(202)})
    with pytest.raises(sf.DataError, match="mostly numbers, such as '0.5'.*but not 'n/a'\\."):
        sf.Recipe(step(), target="y").fit(table)
    assert sf.Recipe(step("total"), target="y").fit(table).feature_names


@pytest.mark.parametrize("step", [sf.frequency, sf.target_encode])
def test_the_encoders_of_many_levels_still_take_ids(step):
    table = pa.table({"user": [f"u{n}" for n in range(200)], "y": range(200)})
    assert sf.Recipe(step(), target="y").fit(table).feature_names == ["user"]


def test_a_star_names_only_the_flags():
    steps = sf.one_hot("c"), sf.scale("c_*", divide=False), sf.drop("c_b"), sf.select("c_*"), sf.rename({"c_*": "is_*"})
    _, out = sf.Recipe(*steps).fit_transform(TABLE)
    third = 1 / 3
    assert out.to_pydict() == {"is_a": [1 - third, -third, -third], "is_missing": [-third, -third, 1 - third]}


@pytest.mark.parametrize(
    "step, message",
    [
        (sf.one_hot("c", drop={"level": "z"}), "no column for 'z'"),
        (sf.one_hot("c", levels=["a", "a"]), "twice"),
        (sf.one_hot("c", min_share=2), "a share of the rows"),
        (sf.one_hot("x", codes=True), "codes start at 0"),
        (sf.one_hot("c_x", codes=True, min_count=2), "lumps nothing"),
        (sf.ordinal("c", missing_code=1), "is the code of a level"),
        (sf.ordinal("c", order=["a", None]), "can't be one of its levels"),
        (sf.scale("x", quantiles=[0.1, 0.9]), "need `method: robust`"),
        (sf.scale("x", method="robust", quantiles=[0.9, 0.1]), "rising shares"),
        (sf.scale("x", method="robust", quantiles=[0, 1], unit_variance=True), "between 0 and 1"),
        (sf.scale("x", method="maxabs", divide=False), "`divide` needs"),
        (sf.impute("x", strategy="mode", truncate=True), "`truncate` needs"),
        (sf.impute("x", strategy="median", by="c", interpolation="inverted_cdf"), "no `by`"),
        (sf.bin("x", edges=[0], interpolation="linear"), "needs `count`"),
        (sf.bin("x", edges=[0], labels=["low", "high"], missing_bin=True), "gives a number"),
        (sf.log("x", base=3, infinite=True), "`infinite` needs"),
        (sf.require(present=["c_x", "c"]), "`c is not null`"),
        ({"select": {"columns": "x", "extras": True, "extra": 1}}, "Did you mean `extras`"),
    ],
)
def test_a_mistake_is_explained(step, message):
    with pytest.raises(sf.Error, match=message):
        sf.Recipe(step).fit_transform(TABLE)
