"""minicat against the spec's vectors."""

import unittest
from pathlib import Path
from typing import Any

from minicat import documents
from minicat.errors import Refused

VECTORS = Path(__file__).parents[3] / "spec" / "vectors"
# Registrations belong to the `publishing` profile, which minicat lacks.
FORMATS: dict[str, documents.Format[Any]] = {
    "catalog": documents.MARKER,
    "current": documents.CURRENT,
    "root": documents.ROOT,
    "leaf": documents.LEAF,
    "manifest": documents.MANIFEST,
    "journal": documents.JOURNAL,
}


class Vectors(unittest.TestCase):
    def each(self, pattern: str) -> list[tuple[documents.Format[Any], Path]]:
        found = [
            (kind, p) for name, kind in FORMATS.items() for p in (VECTORS / name).glob(pattern)
        ]
        self.assertTrue(found)
        return found

    def test_valid_ones_are_read_and_exact_ones_written_again(self) -> None:
        for kind, path in self.each("valid/*"):
            with self.subTest(path):
                document = kind.decode(path.name, path.read_bytes())
                if path.name.startswith("exact-"):
                    self.assertEqual(documents.encode(document), path.read_bytes())

    def test_unsupported_is_told_from_invalid(self) -> None:
        for prefix, code in (("major", "unsupported"), ("unreadable", "invalid")):
            for kind, path in self.each(f"invalid/{prefix}-*"):
                with self.subTest(path):
                    with self.assertRaises(Refused) as caught:
                        kind.decode(path.name, path.read_bytes())
                    self.assertEqual(caught.exception.code, code)
