"""minicat and the Rust reference share one catalog. `refcat` and `stocktake` must be on PATH.

The catalogs go in a temporary folder, or under the URL in `INTEROP_LOCATION`.
"""

import json
import os
import subprocess
import tempfile
import unittest
import uuid
from pathlib import Path
from typing import Any

from .client import Client

NAME = "été 50%.csv"
PAST = "2020-01-01T00:00:00Z"


class Interop(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.catalog = f"{os.environ.get('INTEROP_LOCATION', self.folder)}/{uuid.uuid4()}"
        self.python = self.enterContext(Client("driver.py", self.catalog))

    def tearDown(self) -> None:
        rows = json.loads(self.rust("admin editions", "--json"))
        self.assertEqual({row["edition_id"]: row["state"] for row in rows}, self.python.states())
        report = json.loads(self.run_program("stocktake", "audit", self.catalog, "--json"))
        self.assertEqual((report["verdict"], report["notes"]), ("pass", []))

    def run_program(self, *command: str) -> str:
        ended = subprocess.run(command, capture_output=True, encoding="utf-8", check=False)
        self.assertEqual(ended.returncode, 0, ended.stdout + ended.stderr)
        return ended.stdout

    def rust(self, command: str, *arguments: str) -> str:
        return self.run_program("refcat", *command.split(), self.catalog, *arguments)

    def rust_add(self, product: str, text: str, name: str = NAME) -> Any:
        (self.folder / name).write_text(text, encoding="utf-8")
        return json.loads(self.rust("add", product, str(self.folder / name), "--json"))[
            "edition_id"
        ]

    def test_rust_reads_what_python_writes(self) -> None:
        self.python.call("create")
        self.python.publish("prices", "naïve\n")
        self.python.publish("wages", "secret", "2999-01-01T00:00:00Z")
        self.python.call("describe", title="Données")
        self.assertEqual(self.rust("get", "prices", NAME), "naïve\n")
        self.assertNotIn("wages", self.rust("products"))
        self.assertIn("Données", self.rust("description"))

    def test_python_reads_what_rust_writes(self) -> None:
        self.rust("create")
        self.rust_add("prices", "naïve\n")
        self.rust("seal", "prices")
        self.rust("admin embargo", "on")
        self.rust_add("wages", "secret")
        self.rust("seal", "wages")
        self.assertEqual(self.python.texts("prices"), ["naïve\n"])
        self.assertEqual(self.python.call("read")["products"], ["prices"])

    def test_each_builds_on_and_rolls_back_the_editions_of_the_other(self) -> None:
        self.python.call("create")
        first = self.python.publish("prices", "a")
        second = self.rust_add("prices", "b", "b.csv")
        self.rust("seal", "prices")
        third = self.python.seal("prices", self.python.begin("prices", "c", "c.csv"))["edition"]
        self.assertEqual(self.python.texts("prices"), ["a", "b", "c"])
        self.rust("admin rollback", "prices")
        self.python.call("rollback", product="prices", to=None, if_live=second)
        expected = {first: "live", second: "withdrawn", third: "withdrawn"}
        self.assertEqual(self.python.states(), expected)

    def test_each_seals_a_working_copy_of_the_other_and_releases_what_is_due(self) -> None:
        self.rust("create")
        begun = self.rust_add("prices", "a")
        self.assertEqual(self.python.call("resume", product="prices")["edition"], begun)
        self.assertEqual(self.python.seal("prices", begun, PAST)["state"], "embargoed")
        self.rust("admin release-due")
        self.python.begin("wages", "b")
        self.rust("seal", "wages", "--release-at", PAST, "--acknowledge")
        self.assertEqual(self.python.call("release_due")["members"][0]["state"], "live")
        self.assertEqual([self.rust("get", name, NAME) for name in ("prices", "wages")], ["a", "b"])

    def test_python_follows_a_restore(self) -> None:
        self.python.call("create")
        first, second = (self.python.publish("prices", text) for text in "ab")
        self.rust("admin restore", "--from-seq", "1", "--acknowledge")
        third = self.python.publish("prices", "c")
        self.assertEqual(
            self.python.states(), {first: "live", second: "withdrawn", third: "embargoed"}
        )
