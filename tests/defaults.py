"""The migration page's table of differing defaults, for each library's tests to check."""

import json
from pathlib import Path

import numpy as np
import pyarrow as pa

_PAGE = (Path(__file__).parent.parent / "docs/migration.md").read_text(encoding="utf-8")
_LINES = [line.strip("| ").split(" | ") for line in _PAGE.split("## Where the defaults differ")[1].splitlines()]
_HEADER, *_ROWS = [cells for cells in _LINES if len(cells) > 1]
CASES = {cells[0]: dict(zip(_HEADER, cells, strict=True)) for cells in _ROWS}


def tables(case):
    """The rows to fit and those to transform, as a column `x`."""
    train, _, new = CASES[case]["Input"].partition(" then ")
    cells = [
        [None if c == "-" else c if c.isalpha() else json.loads(c) for c in part.split(", ")]
        for part in (train, new or train)
    ]
    kind = pa.array(cells[0]).type
    return [pa.table({"x": pa.array(values, pa.float64() if kind == pa.null() else kind)}) for values in cells]


def shown(work, errors):
    """A matrix as the table writes it."""
    try:
        matrix = np.array(work(), dtype=float)
    except errors:
        return "error"
    rows = [" ".join("-" if np.isnan(x) else f"{x:.3g}" for x in row) for row in matrix]
    return ", ".join(rows) if matrix.size else "no column"


def choose(case, **by_kind):
    """The entry for the words before a case's comma."""
    return by_kind[case.split(",")[0].lower().replace(" ", "_").replace("-", "_")]
