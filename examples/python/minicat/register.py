"""Copying in an edition that was sealed elsewhere (spec/protocol.md, "Upload and register")."""

from . import paths, rules
from .catalog import Catalog
from .documents import sha256
from .errors import Refused
from .rules import Newcomer, Sealed
from .seal import decode_manifest
from .version import Ref, Version


def _is_registered(base: Version, sealed: Sealed, release_at: str | None) -> bool:
    entry, edition = base.entry(sealed.ref), sealed.ref.edition
    if entry and entry["manifest_sha256"] != sealed.sha256:
        raise Refused("check-failed", f"{edition} is here with another manifest", edition)
    if entry and entry["state"] == "embargoed" and entry["release_at"] != release_at:
        raise Refused("already-exists", f"{edition} is here with another release time", edition)
    return entry is not None


def register(
    catalog: Catalog,
    ref: Ref,
    manifest: bytes,
    files: dict[tuple[str, str], bytes],
    release_at: str | None = None,
) -> Version:
    """`files` holds what the edition did not inherit, by listed root and path."""
    sealed, head = decode_manifest(ref, manifest), catalog.log.base()
    if _is_registered(head, sealed, release_at):
        return head
    rules.check_recording(head, Newcomer.of(sealed))
    copies = _to_copy(catalog, head, sealed, files) | {paths.manifest(*ref): manifest}
    note = paths.note(ref.product, "uploading", ref.edition)
    catalog.objects.put(note, b"{}\n")
    for path, data in copies.items():
        if catalog.objects.create(path, data) != data:
            raise Refused("check-failed", f"{path} holds other bytes")

    def change(version: Version) -> Version | None:
        if _is_registered(version, sealed, release_at):
            return None
        rules.record(version, sealed, release_at, catalog.now())
        return version

    version = catalog.commit("seal", change)
    catalog.objects.tidy(note)
    return version


def _to_copy(
    catalog: Catalog, head: Version, sealed: Sealed, files: dict[tuple[str, str], bytes]
) -> dict[str, bytes]:
    product, previous = sealed.ref.product, sealed.manifest["previous"]
    pool = {}
    if previous:
        listed = catalog.manifest(product, rules.require(head, Ref(product, previous)))["files"]
        pool = {
            file["path"]: file["digests"]["sha256"] for file in listed if file["root"] == "data"
        }
    copies = {}
    for file in sealed.manifest["files"]:
        root, path, digest = file["root"], file["path"], file["digests"]["sha256"]
        if root == "data" and (path in pool or file["carried_from"]):
            if pool.get(path) != digest:
                raise Refused("check-failed", f"{path} is not the predecessor's file")
            continue
        data = files.get((root, path))
        if data is None or (len(data), sha256(data)) != (file["size"], digest):
            raise Refused("check-failed", f"{path} is not the file that the manifest lists")
        if paths.is_litter(path) or (root, path) == ("edition", paths.MANIFEST):
            raise Refused("check-failed", f"{path!r} may not name a file")
        copies[paths.file(*sealed.ref, root, path)] = data
    return copies
