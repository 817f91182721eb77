"""What calls return besides tables."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Any, NamedTuple


class Report:
    """Prints as the command does. `to_dict` gives what its `--json` does."""

    def __init__(self, text: str, record: str) -> None:
        self._text = text
        self._record = record

    def to_dict(self) -> dict[str, Any]:
        record: dict[str, Any] = json.loads(self._record)
        return record

    def __getitem__(self, key: str) -> Any:
        return self.to_dict()[key]

    def __repr__(self) -> str:
        return self._text.rstrip()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Report) and self.to_dict() == other.to_dict()


class Explanation(Report):
    """Each output column: its role, type, formula and learned values."""

    @property
    def formulas(self) -> dict[str, str]:
        return {column["name"]: column["formula"] for column in self["columns"]}


class Summary(Report):
    """What a run did. Rows in are rows out, plus those dropped and those rejected."""

    rows_in: int
    rows_out: int
    rows_dropped: int
    rows_rejected: int
    steps: list[dict[str, Any]]
    notes: list[str]

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            """Most calls never look at their summary, so it is read only when asked for."""
            if name not in Summary.__annotations__:
                raise AttributeError(f"'Summary' object has no attribute {name!r}")
            vars(self).update(self.to_dict())
            return vars(self)[name]

    def count(self, effect: str, column: str | None = None) -> int:
        """How many values or rows, over all steps, had an effect such as "filled", "made_missing" or "unseen"."""
        counts = (count for step in self.steps for count in step["counts"])
        return sum(c["count"] for c in counts if c["effect"] == effect and column in (None, c["column"]))


class Run(NamedTuple):
    output: Any
    rejects: Any
    """The rows that went to quarantine, as they were read, with the reason for each."""
    summary: Summary
