"""Each command on a small file and a large one, start-up, and how time grows with the rows, columns and steps."""

import json
import subprocess
import sys
from pathlib import Path

import pyarrow.parquet as pq
import shapes
from race import Command, best_time, scratch, shown

import samefit as sf


def command_lines(rows: int) -> dict[str, Command]:
    shape, folder = shapes.usual(rows=rows), Path(scratch().name)
    names = ("in.parquet", "recipe.yaml", "fitted.json", "out.parquet", "back.parquet")
    table, recipe, fitted, out, back = (folder / name for name in names)
    pq.write_table(shape.data, table)
    recipe.write_text(json.dumps(shape.recipe()))
    lines = [
        ["run", recipe, table, "-o", out],
        ["fit", recipe, table, "-o", fitted],
        ["transform", fitted, table, "-o", out],
        ["invert", fitted, out, "-o", back],
        ["check", recipe, table],
        ["explain", fitted],
        ["profile", table],
        ["suggest", table],
        ["validate", fitted, table],
        ["compare", table, "--column", shape.numeric[0]],
        ["drift", table, table],
        ["diff", table, table],
        ["export", fitted, "--to", "duckdb-sql"],
    ]
    return {line[0]: Command(*line) for line in lines}


def commands(sizes: list[int], budget: float) -> bool:
    print("| Command | Rows | ms | MB |\n|---|--:|--:|--:|")
    for rows in sizes:
        for name, command in command_lines(rows).items():
            print(f"| {name} | {rows:,} | {shown(best_time(command, budget))} | {command.peak_memory()} |", flush=True)
    return True


def startup(budget: float) -> bool:
    def python(code: str) -> float:
        return best_time(lambda: subprocess.run([sys.executable, "-c", code], check=True), budget)

    bare = python("pass")
    imported, run = python("import samefit; samefit.Recipe") - bare, best_time(command_lines(100)["run"], budget)
    print(f"Python starts in {shown(bare)} ms. `import samefit` and its first use: {shown(imported)} ms (goal 50).")
    print(f"`samefit run` on 100 rows: {shown(run)} ms (goal 20).")
    return imported < 0.05 and run < 0.02


def growth(budget: float) -> bool:
    def seconds(pairs: int = 0, second: sf.Step | None = None, **size: int) -> float:
        shape = shapes.usual(**size)
        more = [step for at in range(pairs) for step in (sf.clip(max=9 + at), second)]
        recipe = sf.Recipe(*shape.recipe()["steps"], *more)
        return best_time(lambda: recipe.fit_transform(shape.data), budget)

    ratios = {
        "rows, from 1 million": seconds(rows=10_000_000) / seconds(rows=1_000_000),
        "columns, from 1,000": seconds(rows=3000, numbers=10_000) / seconds(rows=3000, numbers=1000),
    }
    # A step that learns from another's result needs a scan of its own, through all the steps before it.
    for name, step in {"steps": sf.log(kind="signed"), "steps that learn from each other": sf.scale()}.items():
        ratios[f"{name}, from 20"] = seconds(100, step, rows=100_000) / seconds(10, step, rows=100_000)
    for name, ratio in ratios.items():
        print(f"Ten times the {name}: {ratio:.1f} times as long.")
    return max(ratios.values()) < 15
