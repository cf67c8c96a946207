"""The two ways in which an operation does not succeed (spec/operations.md, "Outcomes")."""

from collections.abc import Iterator
from contextlib import contextmanager


class Refused(Exception):
    """The operation did not take effect, and never will."""

    def __init__(self, code: str, message: str, *editions: str | None) -> None:
        super().__init__(message)
        self.code = code
        self.editions = [edition for edition in editions if edition]


class Unknown(Exception):
    """The operation took effect once or not at all, and may yet."""


@contextmanager
def past_refusing() -> Iterator[None]:
    """Marks steps that may have taken effect, so that no failure among them is a refusal."""
    try:
        yield
    except Refused as failure:
        raise Unknown(str(failure)) from failure
