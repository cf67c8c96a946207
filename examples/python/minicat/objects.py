"""Requests to a store, repeated until they are settled (spec/protocol.md, "Requests")."""

from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from typing import Protocol, TypeVar

from . import paths
from .documents import Format
from .errors import Refused

T = TypeVar("T")
ATTEMPTS = 6


class Store(Protocol):
    """Each method is one request. It raises `OSError` if it gets no clear reply."""

    def get(self, path: str) -> bytes | None: ...
    def exists(self, path: str) -> bool: ...
    def names(self, folder: str) -> list[str]: ...
    def put(self, path: str, data: bytes) -> None: ...
    def put_new(self, path: str, data: bytes) -> bool: ...
    def delete(self, path: str) -> None: ...
    def time(self) -> datetime | None: ...


class Objects:
    """Refuses as `unavailable` once its attempts run out. A write may then land all the same."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def _repeat(self, what: str, request: Callable[[], T]) -> T:
        # Stocktake's time is simulated, so there is no back-off. A real deployment needs one.
        for _ in range(ATTEMPTS):
            try:
                return request()
            except OSError as error:
                cause = str(error)
        raise Refused("unavailable", f"could not {what}: {cause}")

    def get(self, path: str) -> bytes | None:
        return self._repeat(f"read {path}", lambda: self._store.get(path))

    def read(self, kind: Format[T], path: str) -> T | None:
        """The document at `path`, or None if it is absent."""
        data = self.get(path)
        return None if data is None else kind.decode(path, data)

    def exists(self, path: str) -> bool:
        return self._repeat(f"look for {path}", lambda: self._store.exists(path))

    def names(self, folder: str) -> list[str]:
        """Every path under `folder`, sorted and without litter."""
        names = self._repeat(f"list {folder}", lambda: self._store.names(folder))
        return sorted(name for name in names if not paths.is_litter(name))

    def put(self, path: str, data: bytes) -> None:
        self._repeat(f"write {path}", lambda: self._store.put(path, data))

    def create(self, path: str, data: bytes) -> bytes:
        """Returns what `path` holds afterwards, which is `data` if the name is ours."""

        def attempt() -> bytes:
            if self._store.put_new(path, data):
                return data
            # "Exists" may be the answer to our own put, sent twice.
            held = self._store.get(path)
            if held is None:
                raise OSError("it is said to exist, but is absent")
            return held

        return self._repeat(f"create {path}", attempt)

    def delete(self, path: str) -> None:
        self._repeat(f"delete {path}", lambda: self._store.delete(path))

    def tidy(self, *unneeded: str) -> None:
        """Deletes in order, and stops quietly at a failure."""
        with suppress(Refused):
            for path in unneeded:
                self.delete(path)

    def time(self) -> datetime | None:
        return self._repeat("read the store's clock", self._store.time)
