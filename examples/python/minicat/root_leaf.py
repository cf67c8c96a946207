"""The Inventory as roots and leaves (spec/protocol.md, "Reading" and "Committing")."""

from contextlib import suppress

from . import documents, paths
from .documents import Current, Leaf, Marker, encode, sha256
from .errors import Refused, Unknown, past_refusing
from .objects import ATTEMPTS, Objects
from .version import Version


class RootLeafLog:
    def __init__(self, objects: Objects) -> None:
        self._objects = objects
        self._opened: Marker | None = None
        self._held = Version.empty()
        # The seq and hash of the highest root read, which the next one links to.
        self._parent = (0, "")

    def create(self, catalog_id: str) -> None:
        marker = encode({"format_version": "1.0", "catalog_id": catalog_id, "restore_epoch": 0})
        if self._objects.names(""):
            self._marker()
        else:
            with past_refusing():
                if self._objects.create(paths.MARKER, marker) == marker:
                    return
        raise Refused("already-exists", "there is a catalog here already")

    def _marker(self) -> Marker:
        marker = self._objects.read(documents.MARKER, paths.MARKER)
        if marker is None:
            raise Refused("not-a-catalog", f"there is no {paths.MARKER} here")
        return marker

    def _open(self) -> Marker:
        if self._opened is None:
            for name in paths.FOREIGN:
                if self._objects.exists(name):
                    raise Refused("not-a-catalog", f"{name} belongs to another layout")
            self._opened = self._marker()
        return self._opened

    def head(self) -> Version:
        for _ in range(ATTEMPTS):
            marker = self._open()
            seq, data = self._probe(marker)
            found: Version | Refused
            try:
                found = self._judge(marker, seq, data)
            except Refused as failure:
                found = failure
            self._opened = after = self._marker()
            is_expired = after["first_seq"] > max(seq, marker["first_seq"])
            if is_expired or after["restore_epoch"] != marker["restore_epoch"]:
                continue
            if isinstance(found, Refused):
                raise found
            self._held, self._parent = found, (seq, sha256(data or b""))
            return found
        raise Refused("unavailable", "the marker keeps changing")

    def _floor(self, marker: Marker) -> int:
        is_same_epoch = self._held.header["restore_epoch"] == marker["restore_epoch"]
        return self._held.seq if is_same_epoch else 0

    def _hint(self, marker: Marker) -> int:
        """The seq that CURRENT names, or 0. Nothing wrong with it is an error."""
        with suppress(Refused):
            current: Current | None = self._objects.read(documents.CURRENT, paths.CURRENT)
            if current and current["restore_epoch"] == marker["restore_epoch"]:
                return current["seq"]
        return 0

    def _probe(self, marker: Marker) -> tuple[int, bytes | None]:
        """The newest root's seq and bytes. Only an absent root ends the search."""
        for start in (self._floor, self._hint, lambda marker: marker["first_seq"]):
            seq = start(marker)
            data = self._objects.get(paths.root(seq)) if seq >= marker["first_seq"] else None
            if data is not None:
                while (later := self._objects.get(paths.root(seq + 1))) is not None:
                    seq, data = seq + 1, later
                return seq, data
        return 0, None

    def _judge(self, marker: Marker, seq: int, data: bytes | None) -> Version:
        pending = Refused("restore-pending", "a restore has begun and not finished")
        lost = Refused("inventory-lost", "versions that once existed are gone")
        if data is None and marker["previous_first_seq"]:
            raise pending
        if seq < self._floor(marker):
            raise lost
        if data is not None:
            head = self._load(seq, data, self._held)
            if head.header["restore_epoch"] != marker["restore_epoch"]:
                raise pending
            return head
        if (marker["restore_epoch"], marker["first_seq"]) != (0, 1):
            raise lost
        # CURRENT follows a root, so if the first commit has only just landed, that root is there.
        if self._objects.exists(paths.CURRENT) and not self._objects.exists(paths.root(1)):
            raise lost
        return Version.empty()

    def _load(self, seq: int, data: bytes, similar: Version) -> Version:
        """Takes from `similar` the leaves that it has under the same hash."""
        path = paths.root(seq)
        root = documents.ROOT.decode(path, data)
        if root["seq"] != seq or (root["previous_inventory"] or 0) >= seq:
            raise Refused("invalid", f"{path} is numbered wrongly")
        version = Version(root, {}, {})
        for product, named in root["products"].items():
            version.hashes[product] = digest = named["leaf_sha256"]
            if named["leaf"] != paths.leaf(digest):
                raise Refused("invalid", f"{path} gives {product} a path and hash that disagree")
            is_held = similar.hashes.get(product) == digest
            leaf = similar.leaves[product] if is_held else self._leaf(product, digest)
            version.leaves[product] = leaf
        return version

    def _leaf(self, product: str, digest: str) -> Leaf:
        path = paths.leaf(digest)
        data = self._objects.get(path)
        if data is None or sha256(data) != digest:
            raise Refused("invalid", f"{path} is missing or damaged")
        leaf = documents.LEAF.decode(path, data)
        ids = [entry["edition_id"] for entry in leaf["editions"]]
        heads = [e["schema_version"] for e in leaf["editions"] if e["state"] == "live"]
        if leaf["product_id"] != product or any(len(set(xs)) < len(xs) for xs in (ids, heads)):
            raise Refused("invalid", f"{path} is another product's, or repeats an edition or head")
        return leaf

    def _check_writable(self) -> None:
        if self._open()["replica"]:
            raise Refused("read-only", "this catalog is a replica")

    def base(self) -> Version:
        head = self.head()
        self._check_writable()
        if head.seq == 0 and self._has_unexplained_manifest():
            head = self.head()
            if head.seq == 0:
                raise Refused("inventory-lost", "there are sealed editions, but no versions")
        return head

    def _has_unexplained_manifest(self) -> bool:
        sealed = filter(None, map(paths.manifest_of, self._objects.names("products/")))
        return not all(
            self._objects.exists(paths.note(product, "journal", edition))
            or self._objects.exists(paths.note(product, "uploading", edition))
            or self._objects.exists(paths.registration(product, edition))
            for product, edition in sealed
        )

    def history(self, first: int) -> list[Version | None]:
        self._open()
        self._opened = marker = self._marker()
        highest = max(map(paths.seq_of, self._objects.names("inventory/")), default=0)
        versions: list[Version | None] = []
        similar = Version.empty()
        for seq in range(first, highest + 1) if first >= marker["first_seq"] else ():
            data = self._objects.get(paths.root(seq))
            versions.append(None)
            if data is not None:
                self._parent = (seq, sha256(data))
                try:
                    versions[-1] = similar = self._load(seq, data, similar)
                except Refused as failure:
                    if failure.code != "invalid" or seq == first:
                        raise
        if similar.seq and similar.header["restore_epoch"] != marker["restore_epoch"]:
            raise Refused("restore-pending", "a restore has begun and not finished")
        return versions

    def append(self, version: Version) -> bool:
        self._check_writable()
        for product in sorted(version.leaves.keys() - version.hashes.keys()):
            data = encode(version.leaves[product])
            version.hashes[product] = digest = sha256(data)
            if self._objects.create(paths.leaf(digest), data) != data:
                self._objects.put(paths.leaf(digest), data)
        path, data = paths.root(version.seq), self._encode_root(version)
        with past_refusing():
            stored = self._objects.create(path, data)
            marker = self._marker()
            is_expired = marker["first_seq"] > version.seq
            if is_expired or marker["restore_epoch"] != version.header["restore_epoch"]:
                raise Unknown(f"a restore or an expiry overtook version {version.seq}")
            # A root that cannot be decoded may have been ours.
            event = documents.ROOT.decode(path, stored)["event"]
        if event.get("op_id") != version.header["event"]["op_id"]:
            return False
        self._held = version
        self._advance_current(marker, version.seq, sha256(stored))
        return True

    def _encode_root(self, version: Version) -> bytes:
        header, (parent, parent_sha256) = version.header, self._parent
        root = {
            "format_version": "1.0",
            "seq": version.seq,
            "previous_inventory": header["previous_inventory"],
            "restore_epoch": header["restore_epoch"],
            "created_at": header["created_at"],
            "producer": documents.PRODUCER,
            "embargo": header["embargo"],
            "products": {
                product: {"leaf": paths.leaf(digest), "leaf_sha256": digest}
                for product, digest in sorted(version.hashes.items())
            },
            "retired": header["retired"],
            "event": header["event"],
            "extensions": header["extensions"],
        }
        if 0 < parent == version.seq - 1:
            root["parent_sha256"] = parent_sha256
        return encode(root)

    def _advance_current(self, marker: Marker, seq: int, digest: str) -> None:
        with suppress(Refused):
            named = self._hint(marker)
            if named <= seq or not self._objects.exists(paths.root(named)):
                hint = {"seq": seq, "root_sha256": digest, "restore_epoch": marker["restore_epoch"]}
                self._objects.put(paths.CURRENT, encode(hint))
