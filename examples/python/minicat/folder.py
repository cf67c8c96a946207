"""A store on a local disk (spec/layout.md, "What the store must offer").

obstore's `LocalStore` never syncs, so a power cut can take a commit that it has acknowledged.
"""

import os
from collections.abc import Callable
from contextlib import suppress


class Folder:
    def __init__(self, location: str) -> None:
        self._top = os.path.abspath(location)

    def _full(self, path: str) -> str:
        return os.path.join(self._top, path)

    def get(self, path: str) -> bytes | None:
        try:
            with open(self._full(path), "rb") as file:
                return file.read()
        except (FileNotFoundError, NotADirectoryError):
            return None

    def exists(self, path: str) -> bool:
        with suppress(FileNotFoundError, NotADirectoryError):
            return bool(os.stat(self._full(path)))
        return False

    def names(self, folder: str) -> list[str]:
        def fail(error: OSError) -> None:
            if not isinstance(error, FileNotFoundError):
                raise error

        return [
            os.path.relpath(os.path.join(parent, name), self._top)
            for parent, _, names in os.walk(self._full(folder), onerror=fail)
            for name in names
        ]

    def put(self, path: str, data: bytes) -> None:
        self._write(path, data, os.replace)

    def put_new(self, path: str, data: bytes) -> bool:
        return self._write(path, data, os.link)

    def _write(self, path: str, data: bytes, publish: Callable[[str, str], None]) -> bool:
        folder = os.path.dirname(self._full(path))
        os.makedirs(folder, exist_ok=True)
        temporary = os.path.join(folder, f".{os.urandom(8).hex()}.tmp")
        is_ours = False
        try:
            with open(temporary, "xb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            with suppress(FileExistsError):
                publish(temporary, self._full(path))
                is_ours = True
        finally:
            with suppress(FileNotFoundError):
                os.unlink(temporary)
        # Whoever made this name or its folders may have died before syncing them.
        _sync(folder)
        while folder not in (os.path.dirname(self._top), os.path.dirname(folder)):
            folder = os.path.dirname(folder)
            _sync(folder)
        return is_ours

    def delete(self, path: str) -> None:
        with suppress(FileNotFoundError):
            os.unlink(self._full(path))
            _sync(os.path.dirname(self._full(path)))

    def time(self) -> None:
        return None


def _sync(folder: str) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
