"""Which changes of state are allowed (spec/transitions.md). Nothing here touches storage."""

from typing import NamedTuple

from . import paths
from .documents import Entry, Manifest, State, fingerprint
from .errors import Refused
from .version import Ref, Version


class Sealed(NamedTuple):
    """An edition's manifest, and the hash of its bytes."""

    manifest: Manifest
    sha256: str

    @property
    def ref(self) -> Ref:
        return Ref(self.manifest["product_id"], self.manifest["edition_id"])


class Newcomer(NamedTuple):
    """What the guards need to know of an edition that has no entry."""

    ref: Ref
    previous: str | None
    schema_version: str
    kind: str
    lifecycle: str
    correction: str | None

    @staticmethod
    def of(sealed: Sealed) -> "Newcomer":
        manifest, traits = sealed.manifest, sealed.manifest["extensions"]["statcat"]
        stated = traits["kind"], traits["lifecycle"], traits["correction"]
        return Newcomer(sealed.ref, manifest["previous"], manifest["schema_version"], *stated)


def require(base: Version, ref: Ref, *states: State) -> Entry:
    """The edition's entry, which must be in one of `states` if any are given."""
    entry, place = base.entry(ref), base.place(ref)
    if entry and (not states or place in states):
        return entry
    code = "not-found" if place == "unrecorded" else "wrong-state"
    raise Refused(code, f"edition {ref.edition} of {ref.product} is {place}", ref.edition)


def check_name(base: Version, product: str) -> None:
    if product in base.leaves:
        return
    if not paths.is_safe_product(product):
        raise Refused("bad-name", f"{product!r} may not name a product")
    if any(product.lower() == other.lower() for other in base.leaves):
        raise Refused("bad-name", f"{product} differs from another product only by case")


def _check_built_on_head(base: Version, product: str, schema: str, previous: str | None) -> None:
    head = base.head(product, schema)
    heads = [head] if head else [entry["edition_id"] for entry in base.entries(product, "live")]
    if previous not in heads and (heads or previous):
        message = f"the edition is built on {previous}, which is not the head of {product}"
        raise Refused("non-fast-forward", message, previous, *heads)


def check_recording(base: Version, new: Newcomer) -> None:
    product, edition = new.ref
    if base.tombstone(new.ref):
        raise Refused("discarded", f"edition {edition} has a tombstone", edition)
    if edition <= base.retired_through:
        raise Refused("too-old", f"edition {edition} is older than an expired tombstone", edition)
    check_name(base, product)
    _check_built_on_head(base, product, new.schema_version, new.previous)
    leaf = base.leaves.get(product)
    if leaf and (leaf["kind"], leaf["lifecycle"]) != (new.kind, new.lifecycle):
        raise Refused("final", f"{product} is a {leaf['lifecycle']} {leaf['kind']} product")
    is_successor = base.head(product, new.schema_version) is not None
    if new.lifecycle == "final" and is_successor and new.correction is None:
        raise Refused("final", f"{product} is final, so a further edition must be a correction")


def record(version: Version, sealed: Sealed, release_at: str | None, now: str) -> None:
    """Enters an edition as embargoed, or refuses and changes nothing."""
    new, manifest = Newcomer.of(sealed), sealed.manifest
    check_recording(version, new)
    artefacts = {
        held["urn"]: fingerprint({name: held[name] for name in ("fingerprint", "partial_of")})
        for held in sorted(manifest["artefacts"], key=lambda held: held["urn"])
    }
    entry = Entry(
        edition_id=new.ref.edition,
        previous=new.previous,
        state="embargoed",
        manifest_sha256=sealed.sha256,
        schema_version=new.schema_version,
        state_changed_at=now,
        release_at=release_at,
        structure_source=manifest["structure_source"],
        artefacts=artefacts or None,
    )
    version.add_product(new.ref.product, new.kind, new.lifecycle)
    version.put(new.ref, entry)


def siblings(base: Version, ref: Ref) -> list[str]:
    mine = require(base, ref, "embargoed")
    return [
        other["edition_id"]
        for other in base.entries(ref.product, "embargoed")
        if other is not mine
        and other["previous"] == mine["previous"]
        and other["schema_version"] == mine["schema_version"]
    ]


def _go_live(base: Version, version: Version, ref: Ref, now: str) -> None:
    entry = require(base, ref, "embargoed")
    schema, previous = entry["schema_version"], entry["previous"]
    _check_built_on_head(base, ref.product, schema, previous)
    if rivals := siblings(base, ref):
        raise Refused("sibling", f"{rivals[0]} is embargoed on the same base", *rivals)
    head = version.head(ref.product, schema)
    if head != base.head(ref.product, schema):
        raise Refused("non-fast-forward", f"{head} went first in this batch", previous, head)
    if head:
        version.move(Ref(ref.product, head), "superseded", now)
    version.move(ref, "live", now)


def _matches_structures(version: Version, ref: Ref) -> bool:
    for urn, mine in (require(version, ref)["artefacts"] or {}).items():
        homes = [
            (entry["state"], whole["fingerprint"])
            for leaf in version.leaves.values()
            if leaf["kind"] == "structure"
            for entry in leaf["editions"]
            if entry["state"] in ("live", "embargoed")
            and (whole := (entry["artefacts"] or {}).get(urn))
            and "partial_of" not in whole
        ]
        wanted = {("live", mine["fingerprint"]), ("live", mine.get("partial_of"))}
        if homes and wanted.isdisjoint(homes):
            return False
    return True


def release(base: Version, refs: list[Ref], now: str) -> tuple[Version, dict[Ref, Refused]]:
    """`base` with every member live that may be, and why each of the others may not."""
    refused: dict[Ref, Refused] = {}
    while True:
        version = base.copy()
        for ref in [ref for ref in refs if ref not in refused]:
            try:
                _go_live(base, version, ref, now)
            except Refused as refusal:
                refused[ref] = refusal
        unmatched = [r for r in refs if r not in refused and not _matches_structures(version, r)]
        if not unmatched:
            return version, refused
        # Dropping a structure changes what the data must match, so structures are dropped first.
        structures = [ref for ref in unmatched if base.leaves[ref.product]["kind"] == "structure"]
        for ref in structures or unmatched:
            refused[ref] = Refused("structures-first", "its structures are not the live ones")


def rollback_defaults(
    base: Version, product: str, to: str | None, if_live: str | None
) -> tuple[Ref, str | None]:
    """The target and the expected head, with what the caller left out filled in."""
    if to:
        target = Ref(product, to)
        return target, if_live or base.head(product, require(base, target)["schema_version"])
    if not if_live:
        heads = [entry["edition_id"] for entry in base.entries(product, "live")]
        if len(heads) != 1:
            raise Refused("bad-request" if heads else "not-found", f"{product} needs one head")
        if_live = heads[0]
    entry = live = require(base, Ref(product, if_live))
    for _ in base.entries(product):
        ancestor = base.entry(Ref(product, entry["previous"] or ""))
        if not ancestor or ancestor["schema_version"] != live["schema_version"]:
            break
        if ancestor["state"] == "superseded":
            return Ref(product, ancestor["edition_id"]), if_live
        entry = ancestor
    raise Refused("not-found", f"edition {if_live} has no superseded ancestor", if_live)
