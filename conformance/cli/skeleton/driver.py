"""A Stocktake driver. Run it with: stocktake check -- python3 driver.py

Each method of `Actor` maps one operation onto your library, and returns its outcome. Stocktake
never sends an operation that is still marked @unwritten, so you can add them one at a time.
spec/operations.md says what each must do, and spec/driver.md describes the protocol.
"""

import json
import sys
from collections.abc import Callable
from datetime import datetime
from typing import Any

NAME = "my backend"
# Add "embargo" for its operations. Leave "layout" out if you store the Inventory your own way.
PROFILES = ["inventory", "layout"]
# Any of "s3", "azure" and "disk", or "own" for something else, such as a database.
STORAGE = ["s3"]

Json = dict[str, Any]
Method = Callable[["Actor", Json], Json]
LACKS: list[str] = []


def unwritten(method: Method) -> Method:
    LACKS.append(method.__name__)
    return method


def refused(code: str, message: str = "", editions: list[str] | None = None) -> Json:
    """It certainly took no effect. If you cannot tell, return {"outcome": "unknown"}."""
    return {"outcome": "refused", "code": code, "message": message, "editions": editions or []}


class Actor:
    """One process. Keep handles and WorkingCopies here, since `open` makes a new Actor."""

    now: datetime  # Give this to your library in place of the system clock.
    reason: str  # The `event.reason` of each version that the current call writes.

    def __init__(self, request: Json) -> None:
        self.location: str = request["catalog"]  # s3://BUCKET, az://CONTAINER or a folder
        self.name: str = request["actor"]  # For `event.actor`
        self.seed: int = request["seed"]  # Draw ids from it, and replays are exact.

    def observe(self, after: int) -> list[Json]:
        """Each version above seq `after`. Only "layout" on "s3" or "azure" can do without it."""
        raise NotImplementedError("observe")

    # The inventory profile. Each docstring gives the fields of `op`, and then the outcome.

    @unwritten
    def create(self, op: Json) -> Json:
        """-> {"outcome": "done"}"""
        raise NotImplementedError

    @unwritten
    def read(self, op: Json) -> Json:
        """-> {"outcome": "view", "products": [...], "rows": [...]}, with the live entries"""
        raise NotImplementedError

    @unwritten
    def read_full(self, op: Json) -> Json:
        """-> the same, with every entry"""
        raise NotImplementedError

    @unwritten
    def describe(self, op: Json) -> Json:
        """title -> {"outcome": "committed", "seq": 1}"""
        raise NotImplementedError

    @unwritten
    def begin(self, op: Json) -> Json:
        """product, contents -> {"outcome": "working", "edition": ..., "previous": ...}"""
        raise NotImplementedError

    @unwritten
    def resume(self, op: Json) -> Json:
        """product -> working"""
        raise NotImplementedError

    @unwritten
    def seal(self, op: Json) -> Json:
        """editions, release_at -> committed, with "members": [{product, edition, state}]"""
        raise NotImplementedError

    @unwritten
    def discard(self, op: Json) -> Json:
        """product, edition -> done"""
        raise NotImplementedError

    @unwritten
    def repair(self, op: Json) -> Json:
        """product -> committed, with members"""
        raise NotImplementedError

    @unwritten
    def fetch(self, op: Json) -> Json:
        """product, schema_version -> {"outcome": "files", "edition": ..., "texts": [...]}"""
        raise NotImplementedError

    @unwritten
    def rollback(self, op: Json) -> Json:
        """product, to, if_live -> committed"""
        raise NotImplementedError

    @unwritten
    def withdraw(self, op: Json) -> Json:
        """product, edition -> committed"""
        raise NotImplementedError

    @unwritten
    def correct(self, op: Json) -> Json:
        """from_seq, acknowledge -> committed"""
        raise NotImplementedError


def main() -> None:
    # From here on, whatever your code prints goes to standard error.
    answers, sys.stdout = sys.stdout, sys.stderr
    actor: Actor
    for line in sys.stdin.buffer:
        request = json.loads(line)
        answer: Json
        match request["type"]:
            case "hello":
                answer = {"type": "hello", "protocol": 1, "name": NAME, "lacks": LACKS}
                answer |= {"profiles": PROFILES, "storage": STORAGE}
            case "open":
                actor = Actor(request)
                answer = {"type": "ready"}
            case "call":
                actor.now = datetime.fromisoformat(request["now"])
                actor.reason, op = request["reason"], request["operation"]
                result = getattr(actor, op["op"])(op)
                answer = {"type": "reply", "id": request["id"], "result": result}
            case "observe":
                answer = {"type": "versions", "versions": actor.observe(request["after"])}
            case other:
                answer = {"type": "error", "message": f"{other} is not a request"}
        print(json.dumps(answer), file=answers, flush=True)


if __name__ == "__main__":
    main()
