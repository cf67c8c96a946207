"""A handle on one catalog: reading editions, and the loop in which every change commits."""

from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial
from random import Random
from typing import NamedTuple

from . import documents, paths
from .documents import Entry, File, Manifest, sha256
from .errors import Refused
from .log import Log
from .objects import Objects
from .shapes import stamp
from .version import Ref, Version

# A lost race means that another writer has committed, so giving up is only a last resort.
RACES = 200


class Batch(NamedTuple):
    """What became of each edition in `refs`: it was refused, or `version` holds it."""

    version: Version
    refs: list[Ref]
    refused: dict[Ref, Refused]


class Catalog:
    def __init__(
        self,
        log: Log,
        objects: Objects,
        actor: str,
        clock: Callable[[], datetime] = lambda: datetime.now(UTC),
        seed: int | None = None,
    ) -> None:
        self.log = log
        self.objects = objects
        self.actor = actor
        self.clock = clock
        # The `event.reason` of the versions written from here on.
        self.reason: str | None = None
        self._random = Random(seed)

    def now(self) -> str:
        return stamp(self.clock())

    def new_id(self, above: str = "") -> str:
        """A UUIDv7 that sorts after `above`."""
        floor = int(above[:13].replace("-", ""), 16) + 1 if above else 0
        time = f"{max(int(self.clock().timestamp() * 1000), floor):012x}"
        bits = self._random.getrandbits
        return f"{time[:8]}-{time[8:]}-7{bits(12):03x}-{0x8000 | bits(14):x}-{bits(48):012x}"

    def create(self) -> None:
        self.log.create(self.new_id())

    def commit(self, kind: str, change: Callable[[Version], Version | None]) -> Version:
        """Commits what `change` makes of a copy of the head. None means that nothing is needed.

        After a lost race `change` runs again, so every precondition belongs inside it.
        """
        for _ in range(RACES):
            base = self.log.base()
            version = change(base.copy())
            if version is None:
                return base
            is_burial = kind == "seal" and version.leaves == base.leaves
            if self.append(version, base.seq + 1, "retire" if is_burial else kind):
                return version
        raise Refused("unavailable", f"other writers won {RACES} races in a row")

    def append(self, version: Version, seq: int, kind: str) -> bool:
        """Offers `version`, which still has the seq that it was built from, as version `seq`."""
        event = {"actor": self.actor, "reason": self.reason, "kind": kind, "op_id": self.new_id()}
        version.header["previous_inventory"] = version.seq or None
        version.header.update({"seq": seq, "created_at": self.now(), "event": event})
        return self.log.append(version)

    def noted(self, product: str, kind: str) -> list[Ref]:
        """The editions that have a note of this kind, in order of id."""
        names = (name.rpartition("/")[2] for name in self.objects.names(paths.notes(product, kind)))
        return [Ref(product, name[:-5]) for name in names if paths.is_note(name)]

    def manifest(self, product: str, entry: Entry) -> Manifest:
        path = paths.manifest(product, entry["edition_id"])
        return documents.MANIFEST.decode(path, self._verified(path, entry["manifest_sha256"]))

    def contents(self, product: str, entry: Entry) -> list[tuple[File, bytes]]:
        """Each file of a recorded edition, checked against its digest."""
        where = partial(paths.file, product, entry["edition_id"])
        return [
            (file, self._verified(where(file["root"], file["path"]), file["digests"]["sha256"]))
            for file in self.manifest(product, entry)["files"]
        ]

    def _verified(self, path: str, digest: str) -> bytes:
        data = self.objects.get(path)
        if data is None or sha256(data) != digest:
            raise Refused("invalid", f"{path} is missing or damaged")
        return data

    def fetch(self, product: str, schema_version: str) -> tuple[str, list[tuple[File, bytes]]]:
        """The id and files of a head. An embargoed product looks just like an absent one."""
        for entry in self.log.head().entries(product, "live"):
            if entry["schema_version"] == schema_version:
                return entry["edition_id"], self.contents(product, entry)
        raise Refused("not-found", f"{product} has no edition at schema version {schema_version}")
