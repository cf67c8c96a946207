"""Where things are stored, and which names are valid (spec/layout.md)."""

import re

MARKER = "catalog.json"
CURRENT = "CURRENT"
FOREIGN = ("meta.duckdb", "bundle.manifest.json")
MANIFEST = "manifest.json"

PRODUCT = r"[A-Za-z0-9][A-Za-z0-9._-]*"
EDITION = r"[0-9a-f]{8}-[0-9a-f]{4}-7[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}"
_DEVICE = re.compile(r"(con|prn|aux|nul|com[1-9]|lpt[1-9])(\..*)?", re.IGNORECASE)
_LITTER = re.compile(r"\..*\.tmp|.*#[0-9]+|\.DS_Store|Thumbs\.db|desktop\.ini")
_BAD_PATH = re.compile(r"^[A-Za-z]:|[\\\x00-\x1f\x7f]|(^|/)\.{0,2}(/|$)")


def root(seq: int) -> str:
    return f"inventory/{seq:012}.json"


def seq_of(path: str) -> int:
    """The seq of the root at `path`, or 0 if that is not a root's."""
    found = re.fullmatch(r"inventory/([0-9]{12})\.json", path)
    return int(found[1]) if found else 0


def leaf(sha256: str) -> str:
    return f"inventory/leaves/{sha256}.json"


def manifest(product: str, edition: str) -> str:
    return f"products/{product}/{edition}/{MANIFEST}"


def manifest_of(path: str) -> tuple[str, str] | None:
    """The product and edition of the manifest at `path`, if that is a manifest's."""
    found = re.fullmatch(rf"products/({PRODUCT})/({EDITION})/manifest\.json", path)
    return (found[1], found[2]) if found else None


def notes(product: str, kind: str) -> str:
    """`kind` is `working`, `decided`, `journal` or `uploading`."""
    return f"products/{product}/{kind}/"


def note(product: str, kind: str, edition: str) -> str:
    return f"{notes(product, kind)}{edition}.json"


def is_note(name: str) -> bool:
    return bool(re.fullmatch(rf"{EDITION}\.json", name))


def registration(product: str, edition: str) -> str:
    return f"pending/{product}/{edition}.json"


def file(product: str, edition: str, root: str, path: str) -> str:
    return f"products/{product}/{'data' if root == 'data' else edition}/{path}"


def is_litter(path: str) -> bool:
    return bool(_LITTER.fullmatch(path.rpartition("/")[2]))


def is_file_path(path: str) -> bool:
    return not _BAD_PATH.search(path)


def is_safe_product(name: str) -> bool:
    is_odd = len(name) > 128 or name.endswith(".") or _DEVICE.fullmatch(name)
    return bool(re.fullmatch(PRODUCT, name)) and not is_odd
