"""Writing the next version from an earlier one (spec/protocol.md, "Recovery")."""

from .catalog import RACES, Catalog
from .errors import Refused
from .version import Ref, Version, ref_of


def correct(catalog: Catalog, from_seq: int, acknowledge: bool = False) -> Version:
    for _ in range(RACES):
        history = catalog.log.history(from_seq)
        if not history or history[0] is None:
            raise Refused("not-found", f"there is no version {from_seq}")
        valid = [version for version in history if version]
        is_lost, newest, now = len(valid) < len(history), valid[-1], catalog.now()
        version = valid[0].copy()
        for later in valid[1:]:
            _keep_takedowns(version, later, now)
        for ref, entry in list(version.all_entries()):
            if is_lost or entry["state"] != newest.place(ref):
                try:
                    catalog.contents(ref.product, entry)
                except Refused as failure:
                    if failure.code != "invalid":
                        raise
                    version.retire(ref, now)
        if is_lost:
            _freeze(version)
        if not acknowledge and (is_lost or _places(version) != _places(newest)):
            raise Refused("needs-acknowledgement", f"history after {from_seq} would be dropped")
        if catalog.append(version, from_seq + len(history), "correct"):
            return version
    raise Refused("unavailable", f"other writers won {RACES} races in a row")


def _keep_takedowns(version: Version, later: Version, now: str) -> None:
    for tombstone in later.header["retired"]:
        version.bury(tombstone)
    for ref, entry in later.all_entries():
        place = version.place(ref)
        if place == "unrecorded":
            leaf = later.leaves[ref.product]
            version.leaves.setdefault(ref.product, {**leaf, "editions": []})
            version.put(ref, entry)
        is_down = place == "unrecorded" or entry["state"] == "withdrawn"
        if is_down and version.place(ref) not in ("withdrawn", "retired"):
            version.move(ref, "withdrawn", now)
    version.header["embargo"] |= later.header["embargo"]
    if retention := later.header["extensions"].get("retention"):
        through = max(version.retired_through, later.retired_through)
        version.extend("retention", retention | ({"retired_through": through} if through else {}))


def _freeze(version: Version) -> None:
    """A lost version may have cancelled a release, so nothing may go live by itself."""
    version.header["embargo"] = True
    for ref, entry in list(version.all_entries("embargoed")):
        if entry["release_at"]:
            version.put(ref, {**entry, "release_at": None})


def _places(version: Version) -> dict[Ref, str]:
    retired = {ref_of(tombstone): "retired" for tombstone in version.header["retired"]}
    return retired | {ref: entry["state"] for ref, entry in version.all_entries()}
