"""The driver protocol (spec/driver.md). It only maps requests onto the library."""

import json
import sys
from collections.abc import Callable
from datetime import datetime

from . import admin, working
from .catalog import Batch, Catalog
from .correct import correct
from .documents import Json, State
from .errors import Refused, Unknown
from .log import Log
from .objects import Objects
from .register import register
from .seal import WorkingCopy, repair, seal
from .shapes import instant, nullable
from .version import Ref, Version

Storage = Callable[[str], tuple[Log, Objects]]


def serve(name: str, profiles: list[str], kinds: list[str], storage: Storage) -> None:
    """Answers requests until standard input ends. A bug ends the process with its traceback."""
    actor: Actor
    for line in sys.stdin.buffer:
        request = json.loads(line)
        answer: Json
        match request["type"]:
            case "hello":
                answer = {"type": "hello", "protocol": 1, "name": name}
                answer |= {"profiles": profiles, "storage": kinds}
            case "open":
                actor = Actor(*storage(request["catalog"]), request["actor"], request["seed"])
                answer = {"type": "ready"}
            case "call":
                answer = {"type": "reply", "id": request["id"], "result": actor.call(request)}
            case "observe":
                answer = {"type": "versions", "versions": actor.observe(request["after"])}
            case other:
                answer = {"type": "error", "message": f"{other} is not a request"}
        print(json.dumps(answer), flush=True)


class Actor:
    def __init__(self, log: Log, objects: Objects, name: str, seed: int) -> None:
        self._now: datetime
        self._catalog = Catalog(log, objects, name, lambda: self._now, seed)
        self._held: dict[Ref, WorkingCopy] = {}

    def observe(self, after: int) -> list[Json]:
        try:
            history = self._catalog.log.history(after + 1)
        except Refused as refusal:
            if refusal.code != "not-a-catalog":
                raise
            return []
        return [{**version.header, "products": version.leaves} for version in history if version]

    def call(self, request: Json) -> Json:
        self._now = datetime.fromisoformat(request["now"])
        self._catalog.reason = request["reason"]
        try:
            result = self._run(request["operation"])
        except Refused as refusal:
            return {"outcome": "refused", **_refusal(refusal)}
        except Unknown as doubt:
            return {"outcome": "unknown", "message": str(doubt)}
        match result:
            case None:
                return {"outcome": "done"}
            case Version():
                return {"outcome": "committed", "seq": result.seq}
            case Batch():
                members = [_member(result, ref) for ref in result.refs]
                return {"outcome": "committed", "seq": result.version.seq, "members": members}
            case WorkingCopy(ref, draft):
                self._held[ref] = result
                return {"outcome": "working", "edition": ref.edition, "previous": draft["previous"]}
        return result

    def _run(self, op: Json) -> Json | Version | Batch | WorkingCopy | None:
        catalog, release_at = self._catalog, nullable(instant)(op.get("release_at"))
        match op["op"]:
            case "create":
                catalog.create()
                return None
            case "begin":
                return working.begin(catalog, op["product"], _contents(op["contents"]))
            case "resume":
                return working.resume(catalog, op["product"])
            case "seal":
                return seal(catalog, [self._take(_ref(one)) for one in op["editions"]], release_at)
            case "discard":
                working.discard(catalog, _ref(op))
                return None
            case "repair":
                return repair(catalog, op["product"])
            case "read":
                return _view(catalog.log.head(), "live")
            case "read_full":
                return _view(catalog.log.head(), None)
            case "fetch":
                edition, files = catalog.fetch(op["product"], op["schema_version"])
                texts = [data.decode() for _, data in files]
                return {"outcome": "files", "edition": edition, "texts": texts}
            case "describe":
                return admin.describe(catalog, op["title"])
            case "rollback":
                return admin.rollback(catalog, op["product"], op["to"], op["if_live"])
            case "withdraw":
                return admin.withdraw(catalog, _ref(op))
            case "correct":
                return correct(catalog, op["from_seq"], op["acknowledge"])
            case "set_embargo":
                return admin.set_embargo(catalog, op["on"])
            case "register":
                sealed = op["sealed"]
                manifest = sealed["manifest"].encode()
                return register(catalog, _ref(sealed), manifest, _files(sealed), release_at)
            case "release":
                return admin.release(catalog, [_ref(one) for one in op["editions"]])
            case "release_due":
                return admin.release_due(catalog)
            case "cancel":
                return admin.cancel(catalog, _ref(op))
            case "supersede_pending":
                return admin.supersede_pending(catalog, Ref(op["product"], op["by"]))
        raise ValueError(f"{op['op']} is not in the profiles that this driver declared")

    def _take(self, ref: Ref) -> WorkingCopy:
        if ref not in self._held:
            raise Refused("not-found", f"this actor does not hold {ref.edition}", ref.edition)
        return self._held[ref]


def _ref(named: Json) -> Ref:
    return Ref(named["product"], named["edition"])


def _files(holder: Json) -> dict[tuple[str, str], bytes]:
    return {(file["root"], file["path"]): file["text"].encode() for file in holder["files"]}


def _contents(given: Json) -> working.Contents:
    plain = {name: given[name] for name in working.Contents._fields}
    return working.Contents(**plain)._replace(files=_files(given))


def _refusal(refusal: Refused) -> Json:
    return {"code": refusal.code, "message": str(refusal), "editions": refusal.editions}


def _member(batch: Batch, ref: Ref) -> Json:
    entry = batch.version.entry(ref)
    if entry and ref not in batch.refused:
        return {**ref._asdict(), "state": entry["state"]}
    refusal = batch.refused.get(ref) or Refused("discarded", "it has been retired since")
    return {**ref._asdict(), "refused": _refusal(refusal)}


def _view(version: Version, state: State | None) -> Json:
    rows = [
        {
            **ref._asdict(),
            "previous": entry["previous"],
            "schema_version": entry["schema_version"],
            "state": entry["state"],
        }
        for ref, entry in version.all_entries(state)
    ]
    products = [
        name for name in sorted(version.leaves) if not state or version.entries(name, state)
    ]
    return {"outcome": "view", "products": products, "rows": rows}
