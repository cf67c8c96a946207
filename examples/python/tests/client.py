"""Talks to a driver as Stocktake does."""

import json
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self


class Client:
    def __init__(self, driver: str, location: str, seed: int = 1) -> None:
        command = [sys.executable, str(Path(__file__).parents[1] / driver)]
        pipe = subprocess.PIPE
        self._process = subprocess.Popen(command, stdin=pipe, stdout=pipe, encoding="utf-8")
        self.ask(type="hello", protocol=1)
        self.ask(type="open", actor="python", catalog=location, replica="", seed=seed)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._process.communicate()

    def ask(self, **request: object) -> Any:
        assert self._process.stdout
        print(json.dumps(request), file=self._process.stdin, flush=True)
        return json.loads(self._process.stdout.readline())

    def call(self, op: str, **fields: object) -> Any:
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        operation = {"op": op, **fields}
        return self.ask(type="call", id=1, now=now, reason=op, operation=operation)["result"]

    def begin(self, product: str, text: str, path: str = "été 50%.csv") -> str:
        contents = {
            "schema_version": "1",
            "kind": "data",
            "lifecycle": "revisable",
            "files": [{"root": "data", "path": path, "text": text}],
            "inherit": True,
            "artefacts": [],
            "correction": None,
        }
        return str(self.call("begin", product=product, contents=contents)["edition"])

    def seal(self, product: str, edition: str, release_at: str | None = None) -> Any:
        editions = [{"product": product, "edition": edition}]
        return self.call("seal", editions=editions, release_at=release_at)["members"][0]

    def publish(self, product: str, text: str, release_at: str | None = None) -> str:
        return str(self.seal(product, self.begin(product, text), release_at)["edition"])

    def states(self) -> dict[str, str]:
        return {row["edition"]: row["state"] for row in self.call("read_full")["rows"]}

    def texts(self, product: str) -> list[str]:
        return sorted(self.call("fetch", product=product, schema_version="1")["texts"])
