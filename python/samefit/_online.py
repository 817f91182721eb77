"""Events one at a time: in this process, or over HTTP."""

from __future__ import annotations

import atexit
import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, overload

from samefit import _native
from samefit._fitted import Fitted, Memory, load, within
from samefit._given import Adapted, Given, adapt_given, functions_of

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

Location = str | os.PathLike[str]
DAY = 86_400.0


def path_of(location: Location | None) -> str | None:
    return None if location is None else os.fspath(location)


def native_of(fitted: Fitted | Location, store: Location | None = None) -> _native.Fitted | str:
    return fitted._native if isinstance(fitted, Fitted) else within(store, fitted)


def given_for(fitted: Fitted | Location, store: Location | None, given: Given) -> Adapted:
    return adapt_given(given, (fitted if isinstance(fitted, Fitted) else load(fitted, store=store))._native.recipe())


class _Closing:
    _handle: _native.Session | _native.Server

    def close(self) -> None:
        """Finishes the calls that are under way, and lets go of the state."""
        self._handle.close()
        atexit.unregister(self.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Online(_Closing):
    """A fitted file with each entity's history. Threads may share it, and take turns.

    `fitted` is a `Fitted`, a fitted file or `name@version`. `state` is a folder or a `redis://` URL, and by default a
    folder beside the file. `tables` are loaded into it, and so is `history` unless it already has one. Without `sync`,
    a call doesn't wait for the folder's disk. An idempotency key is remembered for `key_lifetime` seconds.
    """

    _handle: _native.Session

    def __init__(
        self,
        fitted: Fitted | Location,
        state: Location | None = None,
        *,
        store: Location | None = None,
        sync: bool = True,
        key_lifetime: float = DAY,
        threads: int | None = None,
        memory: Memory = None,
        **given: Unpack[Given],
    ) -> None:
        import logging

        keeping, limits = (path_of(state), sync, key_lifetime), _native.Limits(threads, memory, functions_of(given))
        self._handle = _native.Session(native_of(fitted, store), keeping, given_for(fitted, store, given), limits)
        for note in self._handle.notes:
            logging.getLogger("samefit").warning(note)

    @overload
    def transform(
        self, rows: Mapping[str, Any], *, key: str | None = None, record: bool = True, as_of: Any = None
    ) -> dict[str, Any] | None: ...

    @overload
    def transform(
        self, rows: list[Any] | tuple[Any, ...], *, key: str | None = None, record: bool = True, as_of: Any = None
    ) -> list[dict[str, Any] | None]: ...

    def transform(self, rows: Any, *, key: str | None = None, record: bool = True, as_of: Any = None) -> Any:
        """A dict for a row and a list for a list, with None for a row that the recipe drops.

        The rows are recorded as events, all or none, unless `record` is false. A later call with the same `key` gets
        this one's answer. `as_of` is the time that an aggregate is read at.
        """
        is_many, as_of = isinstance(rows, list | tuple), None if as_of is None else str(as_of)
        answers = self._handle.transform(list(rows) if is_many else [rows], key, record, as_of)
        return answers if is_many else answers[0]


class Server(_Closing):
    """The HTTP service, on threads of its own. `serve` starts one."""

    _handle: _native.Server

    def __init__(self, native: _native.Server) -> None:
        self._handle = native
        atexit.register(self.close)

    @property
    def url(self) -> str:
        return self._handle.url()

    @property
    def version(self) -> str:
        """`name@version`, or the fitted file's checksum."""
        return self._handle.version()

    def reload(self, version: int | str | None = None) -> str:
        """Opens the fitted file and the tables again, or another version of the name. Gives the one now served."""
        return self._handle.reload(None if version is None else str(version))


def serve(
    fitted: Fitted | Location,
    state: Location | None = None,
    *,
    store: Location | None = None,
    port: int = 8080,
    host: str = "127.0.0.1",
    token: str | None = None,
    follow: float | None = None,
    max_body: int | None = None,
    max_connections: int | None = None,
    timeout: float | None = None,
    sync: bool = True,
    key_lifetime: float = DAY,
    threads: int | None = None,
    memory: Memory = None,
    **given: Unpack[Given],
) -> Server:
    """Starts what `samefit serve` does, and returns once it answers. It runs until it is closed or Python exits."""
    listening = {"host": host, "port": port, "token": token, "follow": follow}
    listening |= {"max_body": max_body, "max_connections": max_connections, "timeout": timeout}
    keeping, limits = (path_of(state), sync, key_lifetime), _native.Limits(threads, memory, functions_of(given))
    return Server(_native.Server(native_of(fitted, store), keeping, given_for(fitted, store, given), limits, listening))
