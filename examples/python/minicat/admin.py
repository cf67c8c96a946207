"""The operations that only change the Inventory (spec/operations.md)."""

from collections.abc import Callable
from datetime import datetime, timedelta

from . import rules
from .catalog import Batch, Catalog
from .documents import State
from .errors import Refused
from .version import Ref, Version

# The skew bound of 5 s, and the second that a Date header may have dropped.
AHEAD_MAX = timedelta(seconds=6)


def describe(catalog: Catalog, title: str) -> Version:
    def change(version: Version) -> Version:
        version.extend("statcat", {"format_version": "3", "description": {"title": title}})
        return version

    return catalog.commit("describe", change)


def set_embargo(catalog: Catalog, on: bool) -> Version:
    def change(version: Version) -> Version:
        version.header["embargo"] = on
        return version

    return catalog.commit("embargo-change", change)


def _take_down(catalog: Catalog, ref: Ref, *states: State) -> Version:
    def change(version: Version) -> Version:
        rules.require(version, ref, *states)
        version.move(ref, "withdrawn", catalog.now())
        return version

    return catalog.commit("withdraw", change)


def withdraw(catalog: Catalog, ref: Ref) -> Version:
    return _take_down(catalog, ref, "live", "superseded")


def cancel(catalog: Catalog, ref: Ref) -> Version:
    return _take_down(catalog, ref, "embargoed")


def supersede_pending(catalog: Catalog, by: Ref) -> Version:
    def change(version: Version) -> Version:
        siblings = rules.siblings(version, by)
        if not siblings:
            raise Refused("wrong-state", f"edition {by.edition} has no sibling", by.edition)
        for sibling in siblings:
            version.move(Ref(by.product, sibling), "withdrawn", catalog.now())
        return version

    return catalog.commit("withdraw", change)


def rollback(
    catalog: Catalog, product: str, to: str | None = None, if_live: str | None = None
) -> Version:
    # Defaults are worked out once, or a retry could roll back a second edition.
    target, expected = rules.rollback_defaults(catalog.log.base(), product, to, if_live)

    def change(version: Version) -> Version:
        entry = rules.require(version, target, "superseded")
        head = version.head(product, entry["schema_version"])
        if head != expected:
            raise Refused("live-changed", f"the head is {head}, not {expected}", expected, head)
        if head:
            version.move(Ref(product, head), "withdrawn", catalog.now())
        version.move(target, "live", catalog.now())
        return version

    return catalog.commit("rollback", change)


def _release(catalog: Catalog, choose: Callable[[Version], list[Ref]]) -> Batch:
    refs: list[Ref] = []
    refused: dict[Ref, Refused] = {}

    def change(base: Version) -> Version | None:
        refs[:] = choose(base)
        refused.clear()
        for ref in refs:
            try:
                catalog.manifest(ref.product, rules.require(base, ref, "embargoed"))
            except Refused as refusal:
                if refusal.code == "unavailable":
                    raise
                refused[ref] = refusal
        sound = [ref for ref in refs if ref not in refused]
        version, held_back = rules.release(base, sound, catalog.now())
        refused.update(held_back)
        return version if len(refused) < len(refs) else None

    return Batch(catalog.commit("release", change), refs, refused)


def release(catalog: Catalog, refs: list[Ref]) -> Batch:
    return _release(catalog, lambda _: list(dict.fromkeys(refs)))


def release_due(catalog: Catalog) -> Batch:
    ours = catalog.clock()
    theirs = catalog.objects.time() or ours
    if ours - theirs > AHEAD_MAX:
        raise Refused("clock-skew", f"this clock is {ours - theirs} ahead of the store's")
    now = min(ours, theirs)

    def due(base: Version) -> list[Ref]:
        times = ((ref, entry["release_at"]) for ref, entry in base.all_entries("embargoed"))
        return [ref for ref, time in times if time and datetime.fromisoformat(time) <= now]

    return _release(catalog, due)
