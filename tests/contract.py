"""The cases that hold every step to the same promises, and the table that they run on."""

import datetime as dt
import runpy
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa

import samefit as sf


@dataclass
class Case:
    name: str
    steps: list
    settings: dict = field(default_factory=dict)
    """The recipe's other keys."""
    row_wise: bool = True
    """Whether a row's result depends on that row alone."""
    arguments: dict = field(default_factory=dict)
    """What every call that runs the recipe is given."""

    @property
    def recipe(self):
        return sf.Recipe.from_dict({**self.settings, "steps": self.steps})


def table(rows=2500, seed=0):
    """Gaps of every kind, ties, rare levels, long text and times. Another seed brings levels that this one lacks."""
    rng = np.random.default_rng(seed)

    def gappy(values, share=0.1, type=None):
        return pa.array(values, type, mask=rng.random(rows) < share)

    cities = ["Pune", "Lyon", "東京", "", "  ", "it's `odd`", "Llanfairpwllgwyngyllgogerych", f"rare{seed}"]
    shares = [0.4, 0.25, 0.1, 0.03, 0.02, 0.1, 0.09, 0.01]
    start = dt.datetime(2024, 1, 1)
    times = [start + dt.timedelta(seconds=int(s)) for s in rng.integers(0, 365 * 86400, rows)]
    return pa.table(
        {
            "id": np.arange(rows) + seed * rows + 2**60,
            "amount": gappy(np.where(rng.random(rows) < 0.03, np.nan, rng.lognormal(3, 1.5, rows))),
            "change": gappy(rng.normal(0, 50, rows).round(1)),
            "age": gappy(rng.integers(0, 90, rows)),
            "city": gappy(rng.choice(cities, rows, p=shares).tolist()),
            "plan": rng.choice(["free", "paid", "trial"], rows).tolist(),
            "active": gappy(rng.random(rows) < 0.7),
            "ts": gappy(times, 0.05, pa.timestamp("us")),
            "day": gappy([time.date().replace(day=1) for time in times], 0.05, pa.date32()),
            "unit": ["kg"] * rows,
            "label": (rng.random(rows) < 0.3).astype(np.int64),
        }
    )


NUMBERS = ["amount", "change", "age"]
LABELLED = {"target": "label", "keep": ["id"]}
FEATURES = {"spent": {"sum": "amount", "span": "30d"}, "before": {"lag": "city"}, "spread": {"std": "age", "rows": 5}}
PRICES = pa.table(
    {"plan": ["free", "paid", "paid"], "ts": [dt.datetime(2024, month, 1) for month in (1, 2, 7)], "price": [0, 9, 12]}
)
OF_HISTORY = {"row_wise": False, "arguments": {"history": False}}
OF_TABLES = {"row_wise": False, "arguments": {"tables": {"plans": PRICES.slice(0, 2), "prices": PRICES}}}

CASES = [
    Case("select", [sf.select(["city", "amount"])], LABELLED),
    Case("rename", [sf.rename(amount="age", age="amount"), sf.scale("age")]),
    Case("cast", [sf.cast(age="text", change="integer", active="integer", ts="date")]),
    Case("cast what fails", [sf.cast(city="float", invalid="missing")]),
    Case("filter", [sf.filter("amount > 10 and plan <> 'trial'"), sf.scale(NUMBERS)]),
    Case("filter at fit", [sf.filter("label = 1"), sf.impute("age")], LABELLED),
    Case(
        "derive",
        [
            sf.derive(
                ratio="try_divide(amount, age)", hour="hour(ts)", tag="concat(upper(city), '-', plan)", big="ratio > 1"
            )
        ],
    ),
    Case("drop_missing", [sf.drop_missing(["amount", "city", "ts"], min_present=2), sf.scale("change")]),
    Case("drop_columns", [sf.drop_columns(missing_above=0.125, constant=True), sf.impute()]),
    Case("flag_missing", [sf.flag_missing()], LABELLED),
    Case("impute", [sf.impute(indicator=True)], LABELLED),
    Case("impute median by", [sf.impute(NUMBERS, by=["city", "active"])]),
    Case("impute mean by", [sf.impute(NUMBERS, strategy="mean", by="day")]),
    Case("impute mode by", [sf.impute(["city", "age", "day", "active"], strategy="mode", by="plan")]),
    Case("impute constant", [sf.impute(strategy="constant", value={"city": "none", "age": -1, "day": "2020-02-29"})]),
    *(
        Case(f"log {kind}", [sf.log(NUMBERS, kind=kind, invalid="missing")])
        for kind in ["ln", "log10", "log2", "log1p", "signed"]
    ),
    Case("log base", [sf.log("amount", base=3, suffix="_log")]),
    *(Case(f"scale {method}", [sf.scale(method=method)], LABELLED) for method in ["standard", "robust", "maxabs"]),
    Case("scale minmax", [sf.scale(NUMBERS, method="minmax", range=[-1, 1])]),
    Case("impute expression", [sf.impute("amount", strategy="expression", expr="change / age", invalid="missing")]),
    Case("impute forest", [sf.impute(["amount", "city"], strategy="forest")], LABELLED),
    Case("power", [sf.power(NUMBERS), sf.scale("amount")]),
    Case("power box_cox", [sf.power(NUMBERS, method="box_cox", invalid="missing")]),
    Case("clip", [sf.clip("age", min=18), sf.clip(["amount", "change"], quantiles=[0.05, 0.95])]),
    *(Case(f"quantile {output}", [sf.quantile(output=output)], LABELLED) for output in ["uniform", "normal"]),
    Case("bin edges", [sf.bin(NUMBERS, edges=[0, 30], labels=["low", "mid", "high"])]),
    *(Case(f"bin {method}", [sf.bin(NUMBERS, count=7, method=method)]) for method in ["quantile", "uniform"]),
    Case("one_hot", [sf.one_hot(["city", "active", "day"])]),
    Case("one_hot lumped", [sf.one_hot(max_levels=2, drop="first")]),
    Case("one_hot unseen drop", [sf.one_hot("city", unseen="drop")]),
    Case("ordinal", [sf.ordinal(["city", "change", "day"])]),
    Case("ordinal ordered", [sf.ordinal("city", order="frequency"), sf.ordinal("plan", order=["trial", "paid"])]),
    Case(
        "one_hot as an import has it",
        [
            sf.one_hot(
                "city", missing="level", min_share=0.05, max_levels=3, ties="last", unseen="ignore", names="sklearn"
            ),
            sf.one_hot("plan", levels=["trial", None, "paid"], drop={"level": "paid"}, unseen="column"),
            sf.scale(["city_*", "plan_*"], constant="middle", arithmetic="multiply"),
            sf.select(["plan_*", "city_*"], extras=True),
            sf.rename({"city_*": "town_*"}),
        ],
    ),
    Case(
        "codes as an import has them",
        [
            sf.ordinal("city", order="rarity", missing="unseen", unseen="next"),
            sf.ordinal("day", order="descending", missing="stay_if_seen", missing_code=-2, max_levels=4),
            sf.bin("amount", count=4, interpolation="averaged_inverted_cdf", missing_bin=True),
            sf.one_hot(["city", "amount"], codes=True),
        ],
    ),
    Case(
        "numbers as an import has them",
        [
            sf.log("age", infinite=True, suffix="_log"),
            sf.impute("age", strategy="mean", truncate=True),
            sf.require(present=["age", "plan"]),
            sf.quantile("amount", output="normal", ends="sklearn"),
            sf.scale("age", method="minmax", range=[-1, 2], arithmetic="line"),
            sf.scale("change", method="robust", quantiles=[0.1, 0.9], interpolation="inverted_cdf", unit_variance=True),
        ],
    ),
    Case("window", [sf.window(by="plan", order_by=["ts", "id"], features=FEATURES), sf.scale("spent")], **OF_HISTORY),
    Case("fill", [sf.fill(["amount", "city", "active"], by="plan", order_by=["ts", "id"], limit=2)], **OF_HISTORY),
    Case("complete", [sf.complete(by=["plan", "active"], time="ts", every="6h"), sf.impute("age")], **OF_HISTORY),
    Case(
        "aggregate",
        [sf.aggregate(by="city", time=["ts", "id"], features=FEATURES), sf.scale("spent")],
        row_wise=False,
        arguments={"history": False, "as_of": "2024-11-01"},
    ),
    Case("join", [sf.join("plans", by="plan", columns={"price": "fee"}), sf.scale("fee")], **OF_TABLES),
    Case("asof_join", [sf.asof_join("prices", by="plan", time="ts"), sf.impute("price")], **OF_TABLES),
    Case("target_encode", [sf.target_encode(["city", "age"], folds_by="id"), sf.scale("city")], LABELLED),
    Case("target_encode classes", [sf.target_encode(["city", "day"], smooth=5, folds_by="id")], {"target": "plan"}),
    Case(
        "call",
        [
            sf.filter("age > 5"),
            sf.call("f", ["age", "city"], outputs={"half": "float", "same": "text"}),
            sf.scale("half"),
        ],
        arguments={"functions": {"f": lambda batch: {"half": batch["age"] / 2, "same": batch["city"]}}},
    ),
    Case("include", [sf.include(Path(__file__).parent / "includes" / "tidy.yaml", {"columns": ["amount", "age"]})]),
    Case(
        "a whole recipe",
        [sf.drop(["ts", "day"]), sf.impute(), sf.log("amount", kind="log1p"), sf.one_hot(), sf.scale()],
        {**LABELLED, "read": {"missing": {"age": [0], "plan": ["trial"]}}},
    ),
]


def documented():
    """A step that has no case above is tried with the example in its doc comment."""
    listed = {name for case in CASES for step in case.steps for name in step}
    reference = runpy.run_path(str(Path(__file__).parent.parent / "scripts/write_reference.py"))
    examples = {name: reference["example"](step) for name, step in reference["steps"]().items() if name not in listed}
    return [
        Case(name, sf.Recipe.from_yaml(f"steps:\n- {name}: {text}").to_dict()["steps"])
        for name, text in examples.items()
    ]


CASES += documented()


def bits(table):
    """A table's values in a form that compares floats bit for bit."""
    return {name: [exact(value) for value in table[name].to_pylist()] for name in table.column_names}


def exact(value):
    return value.hex() if isinstance(value, float) else value
