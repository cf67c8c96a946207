"""Sealing, and finishing another's seal (spec/protocol.md, "Seal" and "Repair")."""

import hashlib
from contextlib import nullcontext, suppress
from typing import NamedTuple

import google_crc32c

from . import documents, paths, rules
from .catalog import Batch, Catalog
from .documents import Draft, File, encode, sha256
from .errors import Refused, Unknown, past_refusing
from .rules import Newcomer, Sealed
from .version import Ref, Version


class WorkingCopy(NamedTuple):
    ref: Ref
    draft: Draft


class _Intent(NamedTuple):
    """A sealed edition, and how its seal began."""

    sealed: Sealed
    began_open: bool
    release_at: str | None


def decide(catalog: Catalog, ref: Ref, decision: str) -> bool:
    """Whether `decision` has won. One that cannot be decoded counts as the other side's."""
    path = paths.note(ref.product, "decided", ref.edition)
    held = catalog.objects.create(path, encode({"decision": decision}))
    with suppress(Refused):
        return documents.DECISION.decode(path, held)["decision"] == decision
    return False


def seal(catalog: Catalog, copies: list[WorkingCopy], release_at: str | None = None) -> Batch:
    refs = [copy.ref for copy in copies]
    if len({ref.product for ref in refs}) < len(refs):
        raise Refused("bad-request", "a batch takes one edition of each product")
    head, now = catalog.log.base(), catalog.now()
    began_open = not head.header["embargo"] and release_at is None
    refused: dict[Ref, Refused] = {}
    ready: list[tuple[WorkingCopy, bytes]] = []
    for copy in copies:
        ref, draft = copy
        if head.entry(ref):
            continue
        traits = draft["kind"], draft["lifecycle"], draft["details"].get("correction")
        new = Newcomer(ref, draft["previous"], draft["schema_version"], *traits)
        try:
            rules.check_recording(head, new)
        except Refused as refusal:
            refused[ref] = refusal
            continue
        manifest = _manifest(catalog, copy, now)
        if decide(catalog, ref, "seal"):
            ready.append((copy, manifest))
        else:
            refused[ref] = Refused("discarded", f"{ref.edition} was discarded", ref.edition)
    intents = []
    # From the first journal on, a repair may finish what we have begun.
    with past_refusing() if ready else nullcontext():
        for (ref, draft), _ in ready:
            journal = {
                "product_id": ref.product,
                "edition_id": ref.edition,
                "previous": draft["previous"],
                "sealed_at": now,
                "release": began_open,
                "release_at": release_at,
            }
            catalog.objects.put(paths.note(ref.product, "journal", ref.edition), encode(journal))
        for (ref, _), manifest in ready:
            stored = catalog.objects.create(paths.manifest(*ref), manifest)
            is_open = began_open and stored == manifest
            intents.append(_Intent(decode_manifest(ref, stored), is_open, release_at))
        batch = _record(catalog, intents) if intents else Batch(head, [], {})
    for ref in refs:
        if ref not in refused:
            _clean_up(catalog, ref)
    return Batch(batch.version, refs, refused | batch.refused)


def describe_file(root: str, path: str, data: bytes) -> File:
    digests = {
        "sha256": sha256(data),
        "md5": hashlib.md5(data, usedforsecurity=False).hexdigest(),
        "crc32c": f"{google_crc32c.value(data):08x}",
    }
    return File(
        path=path, size=len(data), digests=digests, root=root, tier="required", carried_from=None
    )


def _manifest(catalog: Catalog, copy: WorkingCopy, now: str) -> bytes:
    ref, draft = copy
    files = list(draft["inherited"])
    for root, within in (("data", f"{ref.edition}/"), ("edition", "")):
        top = paths.file(*ref, root, "")
        for name in catalog.objects.names(top + within):
            # Only a discard takes a file away, and then the seal is refused further on.
            if name != paths.manifest(*ref) and (data := catalog.objects.get(name)) is not None:
                files.append(describe_file(root, name.removeprefix(top), data))
    details = dict(draft["details"])
    traits = {"format": 3, "kind": draft["kind"], "lifecycle": draft["lifecycle"]}
    if (correction := details.pop("correction", None)) is not None:
        traits["correction"] = correction
    manifest = {
        "format_version": "3.0",
        "product_id": ref.product,
        "edition_id": ref.edition,
        "previous": draft["previous"],
        "created_at": now,
        "producer": documents.PRODUCER,
        "schema_version": draft["schema_version"],
        "data_path": "../data/",
        "files": sorted(files, key=lambda file: (file["root"], file["path"])),
        "extensions": {"statcat": traits},
    }
    return encode(manifest | {name: value for name, value in details.items() if value is not None})


def decode_manifest(ref: Ref, data: bytes) -> Sealed:
    path = paths.manifest(*ref)
    sealed = Sealed(documents.MANIFEST.decode(path, data), sha256(data))
    if sealed.ref != ref:
        raise Refused("invalid", f"{path} describes another edition")
    return sealed


def _record(catalog: Catalog, intents: list[_Intent]) -> Batch:
    """Settles each edition: it gets an entry, or else a tombstone that stops any later repair."""
    refused: dict[Ref, Refused] = {}

    def change(version: Version) -> Version | None:
        refused.clear()
        now, is_changed, wanted = catalog.now(), False, []
        for sealed, began_open, release_at in intents:
            ref, tombstone = sealed.ref, version.tombstone(sealed.ref)
            if version.entry(ref):
                continue
            if version.is_settled(ref) and not (tombstone and tombstone.get("unrecorded")):
                raise Unknown(f"edition {ref.edition} may have been recorded, and then retired")
            is_changed |= not tombstone
            try:
                rules.record(version, sealed, release_at, now)
                if began_open and not version.header["embargo"]:
                    wanted.append(ref)
            except Refused as refusal:
                refused[ref] = refusal
                version.retire(ref, now)
        # An edition that cannot go live stays embargoed.
        return rules.release(version, wanted, now)[0] if is_changed else None

    return Batch(catalog.commit("seal", change), [each.sealed.ref for each in intents], refused)


def _clean_up(catalog: Catalog, ref: Ref) -> None:
    catalog.objects.tidy(*(paths.note(ref.product, k, ref.edition) for k in ("working", "journal")))


def repair(catalog: Catalog, product: str) -> Batch:
    """Finishes the product's interrupted seals, a version for each."""
    done = Batch(catalog.log.base(), [], {})
    for ref in catalog.noted(product, "journal"):
        if not done.version.is_settled(ref):
            with past_refusing() if done.refs else nullcontext():
                intent = _interrupted(catalog, ref)
                if intent is None:
                    continue
                one = _record(catalog, [intent])
            done = Batch(one.version, [*done.refs, ref], done.refused | one.refused)
        _clean_up(catalog, ref)
    return done


def _interrupted(catalog: Catalog, ref: Ref) -> _Intent | None:
    manifest = catalog.objects.get(paths.manifest(*ref))
    path = paths.note(ref.product, "journal", ref.edition)
    data = None if manifest is None else catalog.objects.get(path)
    if manifest is None or data is None:
        return None
    sealed = decode_manifest(ref, manifest)
    with suppress(Refused):
        journal = documents.JOURNAL.decode(path, data)
        if journal["sealed_at"] == sealed.manifest["created_at"]:
            return _Intent(sealed, journal["release"], journal["release_at"])
    return _Intent(sealed, False, None)
