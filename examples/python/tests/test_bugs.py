"""One-line bugs put into a copy of minicat, each of which `stocktake` must catch and replay.

They need `stocktake` and strace on the PATH. SEED chooses the scenarios.
"""

import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path
from typing import Any

EXAMPLE = Path(__file__).parent.parent
REPLAYS = 20


class Bugs(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        shutil.copytree(EXAMPLE, self.folder, dirs_exist_ok=True)

    def stocktake(self, *arguments: str) -> Any:
        command = ["stocktake", "--json", *arguments]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, check=False)
        self.assertEqual(done.returncode, 1, done.stderr.decode() or "it was not caught")
        return json.loads(done.stdout)

    def catch(self, file: str, right: str, wrong: str, mode: str = "endpoint") -> str:
        """The rule that the bug is found to break."""
        text = (self.folder / file).read_text()
        self.assertEqual(text.count(right), 1)
        (self.folder / file).write_text(text.replace(right, wrong))
        seed, began = os.environ.get("SEED", "1"), time.monotonic()
        options = ["--mode", mode, "--seed", seed, "--cases", "400"]
        report = self.stocktake("check", *options, "--", sys.executable, "driver.py")["backends"][0]
        failure, seconds = report["failure"], time.monotonic() - began
        _, replay, trace, *driver = shlex.split(failure["replay"])
        found = self.stocktake(replay, *[trace] * REPLAYS, *driver)["traces"]
        rules = [again["failure"] and again["failure"]["rule"] for again in found]
        self.assertEqual(rules, [failure["rule"]] * REPLAYS)
        print(
            f"{self.id()}: {failure['rule']} in {report['seconds']:.1f} s, and shrunk to "
            f"{failure['operations']} operations by {seconds:.1f} s"
        )
        return str(failure["rule"])

    def test_a_create_overwrites(self) -> None:
        self.catch("minicat/bucket.py", 'mode="create"', 'mode="overwrite"')

    def test_a_lost_race_is_taken_for_a_win(self) -> None:
        self.catch("minicat/objects.py", "return held", "return data")

    def test_a_seal_ignores_an_embargo_set_since_it_began(self) -> None:
        rule = self.catch("minicat/seal.py", ' and not version.header["embargo"]:', ":")
        self.assertEqual(rule, "no-stale-release")

    def test_a_rollback_withdraws_whatever_is_live(self) -> None:
        rule = self.catch("minicat/admin.py", "if head != expected:", "if False:")
        self.assertEqual(rule, "conditional-rollback")

    def test_a_release_ignores_siblings(self) -> None:
        rule = self.catch("minicat/rules.py", "if rivals := siblings(base, ref):", "if False:")
        self.assertEqual(rule, "no-sibling-release")

    def test_obstores_local_store_does_not_sync(self) -> None:
        local = (
            '__import__("minicat").bucket.Bucket(__import__("obstore").store.LocalStore(location))'
        )
        rule = self.catch("driver.py", "Folder(location)", local, "disk")
        self.assertEqual(rule, "durable-commit")
