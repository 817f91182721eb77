"""A fitted recipe as SQL."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Mapping
from typing import Any, Literal

from samefit import _native
from samefit._fitted import Fitted, load


def names(given: str | Iterable[str]) -> list[str]:
    return [given] if isinstance(given, str) else list(given)


def export(
    fitted: Fitted | str | os.PathLike[str],
    to: Literal["spark-sql", "duckdb-sql", "unity-catalog"],
    from_table: str | None = None,
    *,
    without: str | Iterable[str] = (),
    keep: str | Iterable[str] = (),
    rejects: bool = False,
    tables: Mapping[str, str] | None = None,
    as_of: Any = None,
    history: Literal[False] | None = None,
    prefix: str | None = None,
) -> str:
    """SQL that gives what `fitted.transform` does, and needs no samefit.

    It reads `from_table`, which is `input` by default. `without` names the fit's columns that the table lacks, such as
    the label, and `keep` those that only the table has, to pass through. With `rejects`, it gives the rows that go to
    quarantine. `tables` gives the database's names for joined tables, and `history=False` lets the table start later
    than the fit's did. `prefix` is how the names of Unity Catalog's functions begin.
    """
    if history is not None and history is not False:
        raise TypeError("`history` can only be False. A query finds the earlier rows in its table.")
    options = {
        "to": to,
        "from": from_table,
        "without": names(without),
        "keep": names(keep),
        "rejects": rejects,
        "tables": list((tables or {}).items()),
        "as_of": None if as_of is None else str(as_of),
        "no_history": history is False,
        "prefix": prefix,
    }
    return _native.export((fitted if isinstance(fitted, Fitted) else load(fitted))._native, json.dumps(options))
