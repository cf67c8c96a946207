"""What the operations need of wherever versions are kept."""

from typing import Protocol

from .version import Version


class Log(Protocol):
    def create(self, catalog_id: str) -> None:
        """Makes an empty catalog."""

    def head(self) -> Version:
        """The newest version."""

    def base(self) -> Version:
        """The newest version, for a caller that means to write."""

    def history(self, first: int) -> list[Version | None]:
        """Version `first` and every later one, with None for each that is lost."""

    def append(self, version: Version) -> bool:
        """Stores `version`. False means that its seq is certainly another's."""
