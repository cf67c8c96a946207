"""The stored documents (spec/documents.md).

They stay plain dictionaries, so that fields of a later minor format travel with them.
"""

import hashlib
import json
import re
from collections.abc import Mapping
from typing import Any, Generic, Literal, NotRequired, TypedDict, TypeVar, cast

from . import paths
from .errors import Refused
from .shapes import (
    Shape,
    boolean,
    fields,
    instant,
    integer,
    list_of,
    matching,
    nullable,
    record,
    satisfying,
    sorted_map,
    text,
)

Json = dict[str, Any]
State = Literal["embargoed", "live", "superseded", "withdrawn"]
PRODUCER = {"name": "minicat", "version": "0.1.0"}


class Marker(TypedDict):
    restore_epoch: int
    first_seq: int
    previous_first_seq: int | None
    replica: bool


class Current(TypedDict):
    seq: int
    restore_epoch: int


class Entry(TypedDict):
    edition_id: str
    previous: str | None
    state: State
    manifest_sha256: str
    schema_version: str
    state_changed_at: str
    release_at: str | None
    structure_source: Json | None
    artefacts: dict[str, Json] | None


class Leaf(TypedDict):
    format_version: str
    product_id: str
    kind: str
    lifecycle: str
    editions: list[Entry]


class Tombstone(TypedDict):
    product_id: str
    edition_id: str
    retired_at: str
    unrecorded: NotRequired[bool]


class Header(TypedDict):
    """What a version says besides its entries."""

    seq: int
    previous_inventory: int | None
    restore_epoch: int
    created_at: str
    embargo: bool
    retired: list[Tombstone]
    event: Json
    extensions: dict[str, Json]


class Root(Header):
    products: dict[str, dict[str, str]]


class File(TypedDict):
    path: str
    size: int
    digests: dict[str, str]
    root: str
    tier: str
    carried_from: str | None


class Manifest(TypedDict):
    product_id: str
    edition_id: str
    previous: str | None
    created_at: str
    schema_version: str
    files: list[File]
    artefacts: list[Json]
    structure_source: Json | None
    extensions: dict[str, Json]


class Journal(TypedDict):
    sealed_at: str
    release: bool
    release_at: str | None


class Draft(TypedDict):
    previous: str | None
    schema_version: str
    kind: str
    lifecycle: str
    inherited: list[File]
    details: Json


class Claim(TypedDict):
    draft: Draft | None


Document = TypeVar("Document")


class Format(Generic[Document]):
    """How one kind of document is read."""

    def __init__(self, shape: Shape, major: int = 1) -> None:
        self._shape = shape
        self._major = major

    def decode(self, path: str, data: bytes) -> Document:
        try:
            value = fields(json.loads(data.decode("utf-8-sig")))
            stated = re.fullmatch(r"([0-9]+)\.[0-9]+", str(value.get("format_version")))
            if stated and int(stated[1]) != self._major and value["format_version"] == stated[0]:
                message = f"{path} has format {stated[0]}, and minicat reads {self._major}.x"
                raise Refused("unsupported", message)
            return cast(Document, self._shape(value))
        except (ValueError, OverflowError, RecursionError) as error:
            raise Refused("invalid", f"{path} is damaged: {error}") from None


def encode(document: Mapping[str, object]) -> bytes:
    return (json.dumps(document, indent=2, ensure_ascii=False) + "\n").encode()


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def fingerprint(value: Any) -> Json:
    """An artefact as an entry holds it, where a null `partial_of` is left out."""
    parsed = record({"partial_of": None}, fingerprint=text, partial_of=nullable(text))(value)
    return {name: held for name, held in parsed.items() if (name, held) != ("partial_of", None)}


_version = matching(r"[0-9]+\.[0-9]+")
_product = matching(paths.PRODUCT)
_edition = matching(paths.EDITION)
_hash = matching(r"[0-9a-f]{64}")
_kind = matching("data|structure")
_lifecycle = matching("final|revisable")
_schema_version = satisfying(bool, "a schema version")
_source = record(registry=text, query=text, retrieved_at=instant, fingerprints=sorted_map(text))
_entry = record(
    {"release_at": None, "structure_source": None, "artefacts": None},
    edition_id=_edition,
    previous=nullable(_edition),
    state=matching("embargoed|live|superseded|withdrawn"),
    manifest_sha256=_hash,
    schema_version=_schema_version,
    state_changed_at=instant,
    release_at=nullable(instant),
    structure_source=nullable(_source),
    artefacts=nullable(sorted_map(fingerprint)),
)
_file = record(
    {"carried_from": None},
    path=satisfying(paths.is_file_path, "a relative path"),
    size=integer,
    digests=record(sha256=_hash, md5=text, crc32c=text),
    root=matching("data|edition"),
    tier=text,
    carried_from=nullable(_edition),
)
_traits = record(
    {"kind": "data", "lifecycle": "revisable", "correction": None},
    kind=_kind,
    lifecycle=_lifecycle,
    correction=nullable(text),
)
_draft = record(
    {"details": {}},
    previous=nullable(_edition),
    schema_version=_schema_version,
    kind=_kind,
    lifecycle=_lifecycle,
    inherited=list_of(_file),
    details=fields,
)

MARKER = Format[Marker](
    record(
        {"restore_epoch": 0, "first_seq": 1, "previous_first_seq": None, "replica": False},
        format_version=_version,
        catalog_id=_edition,
        restore_epoch=integer,
        first_seq=integer,
        previous_first_seq=nullable(integer),
        replica=boolean,
    )
)
CURRENT = Format[Current](
    record({"restore_epoch": 0}, seq=integer, root_sha256=_hash, restore_epoch=integer)
)
ROOT = Format[Root](
    record(
        {"restore_epoch": 0, "extensions": {}},
        format_version=_version,
        seq=integer,
        previous_inventory=nullable(integer),
        restore_epoch=integer,
        created_at=instant,
        producer=record(name=text, version=text),
        embargo=boolean,
        products=sorted_map(record(leaf=text, leaf_sha256=_hash), key=_product),
        retired=list_of(record(product_id=_product, edition_id=_edition, retired_at=instant)),
        event=record(actor=text, kind=text),
        extensions=lambda value: {name: fields(part) for name, part in fields(value).items()},
    )
)
LEAF = Format[Leaf](
    record(
        format_version=_version,
        product_id=_product,
        kind=_kind,
        lifecycle=_lifecycle,
        editions=list_of(_entry),
    )
)
MANIFEST = Format[Manifest](
    record(
        {"artefacts": [], "structure_source": None, "extensions": {}},
        format_version=_version,
        product_id=_product,
        edition_id=_edition,
        previous=nullable(_edition),
        created_at=instant,
        schema_version=_schema_version,
        files=list_of(_file),
        artefacts=list_of(
            record({"partial_of": None}, urn=text, fingerprint=text, partial_of=nullable(text))
        ),
        structure_source=nullable(_source),
        extensions=record({"statcat": {}}, statcat=_traits),
    ),
    major=3,
)
JOURNAL = Format[Journal](
    record(
        {"release": False, "release_at": None},
        sealed_at=instant,
        release=boolean,
        release_at=nullable(instant),
    )
)
CLAIM = Format[Claim](record(format_version=_version, draft=nullable(_draft)))
DECISION = Format[dict[str, str]](record(decision=matching("seal|discard")))
