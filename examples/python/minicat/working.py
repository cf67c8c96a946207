"""Beginning, resuming and discarding (spec/protocol.md, "WorkingCopies" and "Discard")."""

from contextlib import nullcontext
from typing import NamedTuple

from . import documents, paths, rules
from .catalog import Catalog
from .documents import Draft, File, Json, encode
from .errors import Refused, past_refusing
from .seal import WorkingCopy, decide, repair
from .version import Ref, Version


class Contents(NamedTuple):
    """What a new WorkingCopy is to hold. `files` are by root (`data` or `edition`) and path."""

    files: dict[tuple[str, str], bytes]
    schema_version: str = "1"
    kind: str = "data"
    lifecycle: str = "revisable"
    inherit: bool = False
    artefacts: tuple[Json, ...] = ()
    correction: str | None = None


def _claims(catalog: Catalog, head: Version, product: str) -> list[Ref]:
    return [ref for ref in catalog.noted(product, "working") if head.place(ref) == "unrecorded"]


def _taken(claims: list[Ref]) -> Refused:
    message = f"{claims[0].product} has a WorkingCopy: resume or discard {claims[0].edition}"
    return Refused("working-copy-exists", message, *(ref.edition for ref in claims))


def begin(catalog: Catalog, product: str, contents: Contents) -> WorkingCopy:
    for root, path in contents.files:
        is_reserved = paths.is_litter(path) or (root, path) == ("edition", paths.MANIFEST)
        if is_reserved or not paths.is_file_path(path):
            raise Refused("bad-name", f"{path!r} may not name a file")
    rules.check_name(catalog.log.base(), product)
    head = repair(catalog, product).version
    ref = Ref(product, catalog.new_id(above=head.retired_through))
    path = paths.note(product, "working", ref.edition)
    claim = {"format_version": "1.0", "started_at": catalog.now(), "started_by": catalog.actor}
    catalog.objects.create(path, encode({**claim, "draft": None}))
    try:
        if rivals := [other for other in _claims(catalog, head, product) if other != ref]:
            raise _taken(rivals)
        draft = _draft(catalog, catalog.log.base(), product, contents)
    except Refused:
        catalog.objects.tidy(path)
        raise
    with past_refusing():
        catalog.objects.put(path, encode({**claim, "draft": draft}))
        for (root, name), data in contents.files.items():
            listed = f"{ref.edition}/{name}" if root == "data" else name
            catalog.objects.create(paths.file(*ref, root, listed), data)
    return WorkingCopy(ref, draft)


def _draft(catalog: Catalog, head: Version, product: str, contents: Contents) -> Draft:
    heads = [entry["edition_id"] for entry in head.entries(product, "live")]
    previous = head.head(product, contents.schema_version) or max(heads, default=None)
    inherited: list[File] = []
    if previous and contents.inherit:
        manifest = catalog.manifest(product, rules.require(head, Ref(product, previous)))
        for file in manifest["files"]:
            if file["root"] == "data":
                inherited.append({**file, "carried_from": file["carried_from"] or previous})
    details: Json = {"artefacts": list(contents.artefacts)}
    if contents.correction is not None:
        details["correction"] = contents.correction
    return Draft(
        previous=previous,
        schema_version=contents.schema_version,
        kind=contents.kind,
        lifecycle=contents.lifecycle,
        inherited=inherited,
        details=details,
    )


def resume(catalog: Catalog, product: str) -> WorkingCopy:
    claims = _claims(catalog, repair(catalog, product).version, product)
    if len(claims) > 1:
        raise _taken(claims)
    for ref in claims:
        claim = catalog.objects.read(documents.CLAIM, paths.note(product, "working", ref.edition))
        if claim and claim["draft"]:
            return WorkingCopy(ref, claim["draft"])
        if claim:
            raise _taken(claims)
    raise Refused("not-found", f"{product} has no WorkingCopy")


def _check_never_recorded(base: Version, ref: Ref) -> None:
    tombstone = base.tombstone(ref)
    if base.entry(ref) or (tombstone and not tombstone.get("unrecorded")):
        raise Refused("wrong-state", f"edition {ref.edition} has been recorded", ref.edition)


def discard(catalog: Catalog, ref: Ref) -> None:
    objects, head = catalog.objects, catalog.log.base()
    _check_never_recorded(head, ref)
    claim, decision, journal, uploading = (
        paths.note(ref.product, kind, ref.edition)
        for kind in ("working", "decided", "journal", "uploading")
    )
    has_won = False
    if objects.exists(claim) or objects.exists(decision):
        with past_refusing():
            has_won = decide(catalog, ref, "discard")
    elif not (head.is_settled(ref) or any(map(objects.exists, (uploading, paths.manifest(*ref))))):
        raise Refused("not-found", f"{ref.product} has no edition {ref.edition}")

    def bury(version: Version) -> Version | None:
        _check_never_recorded(version, ref)
        if has_won or version.is_settled(ref):
            return None
        version.retire(ref, catalog.now())
        return version

    with past_refusing() if has_won else nullcontext():
        catalog.commit("retire", bury)
    with past_refusing():
        notes = [paths.registration(*ref), journal, uploading, claim]
        for path in [*_own_files(catalog, ref), paths.manifest(*ref), *notes]:
            objects.delete(path)


def _own_files(catalog: Catalog, ref: Ref) -> list[str]:
    """What the edition added, less the pool files that another manifest lists."""
    names = catalog.objects.names(f"products/{ref.product}/")
    manifest = paths.manifest(*ref)

    def pool_of(path: str, inherited: bool) -> set[str]:
        found = catalog.objects.read(documents.MANIFEST, path)
        return {
            paths.file(*ref, "data", file["path"])
            for file in (found["files"] if found else [])
            if file["root"] == "data" and (inherited or not file["carried_from"])
        }

    pool = {name for name in names if name.startswith(paths.file(*ref, "data", f"{ref.edition}/"))}
    try:
        pool |= pool_of(manifest, inherited=False)
        for other in names:
            if pool and other != manifest and paths.manifest_of(other):
                pool -= pool_of(other, inherited=True)
    except Refused as failure:
        if failure.code == "unavailable":
            raise
        # A manifest that cannot be decoded may list anything.
        pool.clear()
    folder = paths.file(*ref, "edition", "")
    return [
        name for name in names if name != manifest and (name.startswith(folder) or name in pool)
    ]
