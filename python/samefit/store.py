"""Fitted files by name and version, and the state that serving starts from.

`store` is a folder or a bucket. By default it is `SAMEFIT_STORE`, or the folder `samefit-store`.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from samefit import _native
from samefit._fitted import Fitted, Memory, within
from samefit._given import Given, functions_of
from samefit._online import Location, given_for, native_of, path_of
from samefit._reports import Report

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["list", "materialize", "publish"]


class Published(Report):
    """Prints as `name@version`, and serves as the path of that version in its store."""

    def __init__(self, text: str, record: str, store: Location | None) -> None:
        super().__init__(text, record)
        self._path = within(store, repr(self))

    def __fspath__(self) -> str:
        return self._path


def publish(fitted: Fitted | Location, name: str, *, store: Location | None = None) -> Published:
    """Gives a fitted file the next version of `name`, which never changes."""
    return Published(*_native.publish(native_of(fitted), within(store, name)), store)


def list(name: str | None = None, *, store: Location | None = None) -> Report:
    """Each version with its features and their formulas, or only those of a `name` or `name@version`."""
    return Report(*_native.list_store(path_of(store), name))


def materialize(
    fitted: Fitted | Location,
    state: Location | None = None,
    *,
    store: Location | None = None,
    replace: bool = False,
    threads: int | None = None,
    memory: Memory = None,
    **given: Unpack[Given],
) -> Report:
    """Loads `history` and `tables` into a state, as `Online` names it. What isn't given stays as it is.

    A history that is there is only discarded with `replace`.
    """
    limits = _native.Limits(threads, memory, functions_of(given))
    return Report(
        *_native.materialize(native_of(fitted, store), path_of(state), given_for(fitted, store, given), replace, limits)
    )
