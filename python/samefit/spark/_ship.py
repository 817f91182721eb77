"""Sends a task to the executors, which may have another samefit or none."""

from __future__ import annotations

import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from pyspark import cloudpickle

from samefit import _native
from samefit._errors import Error

_COMPLAINT = "The driver has samefit"


def ship(task: Callable[..., Any], hint: type = object) -> Callable[..., Any]:
    """A function that runs `task`, and that can be unpickled without samefit. So it mustn't use this module's names.

    `hint` is the type that it takes and gives, by which Spark tells the kind of a function of columns.
    """
    packed = zlib.compress(cloudpickle.dumps(task), 1)  # type: ignore[no-untyped-call]
    version, complaint = _native.VERSION, _COMPLAINT
    opened: list[Callable[..., Any]] = []

    def samefit(*arguments: Any) -> Any:
        if not opened:
            import importlib
            import pickle
            import sys
            import zlib

            try:
                found = importlib.import_module("samefit").__version__
            except ImportError as error:
                found = f"none ({error})"
            if found != version:
                raise RuntimeError(
                    f"{complaint} {version}, and an executor has {found}. "
                    f"Install `samefit=={version}` for {sys.executable} on every node."
                )
            opened.append(pickle.loads(zlib.decompress(packed)))
        return opened[0](*arguments)

    samefit.__annotations__ = {"arguments": hint, "return": hint}
    return samefit


@contextmanager
def plain_complaints() -> Iterator[None]:
    """Takes what `ship` has to say out of Spark's stack trace."""
    try:
        yield
    except Exception as error:
        _, found, rest = str(error).partition(f"RuntimeError: {_COMPLAINT}")
        if found:
            raise Error(_COMPLAINT + rest.splitlines()[0]) from None
        raise
