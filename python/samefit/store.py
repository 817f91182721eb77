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


def publish(fitted: Fitted | Location, name: str, *, store: Location | None = None) -> Report:
    """Gives a fitted file the next version of `name`, which never changes. The report prints as `name@version`."""
    return Report(*_native.publish(native_of(fitted), within(store, name)))


def list(name: str | None = None, *, store: Location | None = None) -> Report:
    """Each version with its features and their formulas, or only those of a `name` or `name@version`."""
    return Report(*_native.list_store(path_of(store), name))


def materialize(
    fitted: Fitted | Location,
    state: Location | None = None,
    *,
    replace: bool = False,
    threads: int | None = None,
    memory: Memory = None,
    **given: Unpack[Given],
) -> Report:
    """Loads `history` and `tables` into a state, as `Online` names it. What isn't given stays as it is.

    A history that is there is only discarded with `replace`.
    """
    limits = _native.Limits(threads, memory, functions_of(given))
    return Report(*_native.materialize(native_of(fitted), path_of(state), given_for(fitted, given), replace, limits))
