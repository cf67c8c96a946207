"""One version of the Inventory, whatever stores it."""

from collections.abc import Iterator
from typing import NamedTuple

from .documents import Entry, Header, Json, Leaf, State, Tombstone


class Ref(NamedTuple):
    product: str
    edition: str


class Version:
    """Leaves and the header's members are replaced, never changed, so that copies share them."""

    def __init__(self, header: Header, leaves: dict[str, Leaf], hashes: dict[str, str]) -> None:
        self.header = header
        self.leaves = leaves
        # The hash under which each product's leaf is stored. Changing a leaf drops it.
        self.hashes = hashes

    @staticmethod
    def empty() -> "Version":
        header = Header(
            seq=0,
            previous_inventory=None,
            restore_epoch=0,
            created_at="",
            embargo=False,
            retired=[],
            event={},
            extensions={"statcat": {"format_version": "3"}},
        )
        return Version(header, {}, {})

    def copy(self) -> "Version":
        return Version(self.header.copy(), self.leaves.copy(), self.hashes.copy())

    @property
    def seq(self) -> int:
        return self.header["seq"]

    @property
    def retired_through(self) -> str:
        """The greatest id of any expired tombstone, or a text below every id."""
        return str(self.header["extensions"].get("retention", {}).get("retired_through", ""))

    def entries(self, product: str, state: State | None = None) -> list[Entry]:
        entries = self.leaves[product]["editions"] if product in self.leaves else []
        return [entry for entry in entries if state in (None, entry["state"])]

    def all_entries(self, state: State | None = None) -> Iterator[tuple[Ref, Entry]]:
        for product in sorted(self.leaves):
            for entry in self.entries(product, state):
                yield Ref(product, entry["edition_id"]), entry

    def entry(self, ref: Ref) -> Entry | None:
        return next((e for e in self.entries(ref.product) if e["edition_id"] == ref.edition), None)

    def head(self, product: str, schema_version: str) -> str | None:
        live = self.entries(product, "live")
        return next((e["edition_id"] for e in live if e["schema_version"] == schema_version), None)

    def tombstone(self, ref: Ref) -> Tombstone | None:
        return next((t for t in self.header["retired"] if ref_of(t) == ref), None)

    def place(self, ref: Ref) -> str:
        if entry := self.entry(ref):
            return entry["state"]
        return "retired" if self.tombstone(ref) else "unrecorded"

    def is_settled(self, ref: Ref) -> bool:
        return self.place(ref) != "unrecorded" or ref.edition <= self.retired_through

    def add_product(self, product: str, kind: str, lifecycle: str) -> None:
        if product not in self.leaves:
            self.leaves[product] = Leaf(
                format_version="1.0",
                product_id=product,
                kind=kind,
                lifecycle=lifecycle,
                editions=[],
            )

    def put(self, ref: Ref, entry: Entry | None) -> None:
        """Adds, replaces or removes an entry of a product that exists."""
        kept = [e for e in self.entries(ref.product) if e["edition_id"] != ref.edition]
        editions = sorted([*kept, entry] if entry else kept, key=lambda e: e["edition_id"])
        self.leaves[ref.product] = {**self.leaves[ref.product], "editions": editions}
        self.hashes.pop(ref.product, None)

    def move(self, ref: Ref, state: State, now: str) -> None:
        entry = self.entry(ref)
        assert entry, f"{ref} has no entry"
        self.put(ref, {**entry, "state": state, "state_changed_at": now, "release_at": None})

    def retire(self, ref: Ref, now: str) -> None:
        tombstone = Tombstone(product_id=ref.product, edition_id=ref.edition, retired_at=now)
        if not self.entry(ref):
            tombstone["unrecorded"] = True
        self.bury(tombstone)

    def bury(self, tombstone: Tombstone) -> None:
        ref = ref_of(tombstone)
        if self.entry(ref):
            self.put(ref, None)
        if not self.tombstone(ref):
            self.header["retired"] = sorted([*self.header["retired"], tombstone], key=ref_of)

    def extend(self, section: str, fields: Json) -> None:
        extensions = self.header["extensions"]
        self.header["extensions"] = extensions | {section: extensions.get(section, {}) | fields}


def ref_of(tombstone: Tombstone) -> Ref:
    return Ref(tombstone["product_id"], tombstone["edition_id"])
