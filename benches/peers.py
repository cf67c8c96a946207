"""Gives one peer the catalog's jobs, and prints the samples as `measure` does.

Usage: peers.py PEER FOLDER PRODUCTS SAMPLES

A peer holds one record for each product. A change replaces the records of some products in one
atomic commit, on the condition that each still has the edition that the new one was built on.
"""

import json
import os
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any, Protocol

import icechunk
import numpy
import pyarrow
import zarr
from deltalake import DeltaTable, write_deltalake

Work = Callable[[], None]


class Peer(Protocol):
    def change(self, products: list[int]) -> Work:
        """Prepares a change, and returns the part that is timed."""

    def read_cold(self) -> int:
        """Reads every record on a new handle, and counts them."""


class DeltaMerge:
    def __init__(self, folder: str, total: int) -> None:
        self.folder = folder
        self.editions = [""] * total
        write_deltalake(folder, self.rows(list(range(total))))
        self.table = DeltaTable(folder)

    def rows(self, products: list[int]) -> Any:
        previous = [self.editions[product] for product in products]
        for product in products:
            self.editions[product] = os.urandom(18).hex()
        return pyarrow.table(
            {
                "product": [str(10_000_000 + product) for product in products],
                "edition": [self.editions[product] for product in products],
                "previous": previous,
                "state": ["live"] * len(products),
                "manifest_sha256": [os.urandom(32).hex() for _ in products],
                "changed_at": [time.time_ns() // 1000] * len(products),
            }
        )

    def change(self, products: list[int]) -> Work:
        rows = self.rows(products)

        def merge() -> None:
            merger = self.table.merge(
                rows, "t.product = s.product", source_alias="s", target_alias="t"
            )
            done = merger.when_matched_update_all("t.edition = s.previous").execute()
            assert done["num_target_rows_updated"] == len(products)

        return merge

    def read_cold(self) -> int:
        return len(DeltaTable(self.folder).to_pyarrow_table(engine="datafusion"))


class DeltaAppend(DeltaMerge):
    """A smaller job: it checks nothing and replaces nothing."""

    def change(self, products: list[int]) -> Work:
        return partial(write_deltalake, self.table, self.rows(products), mode="append")


class Icechunk:
    """A row of bytes for each product: its edition, that edition's base, and a manifest's hash."""

    ID = 16
    WIDTH = 2 * ID + 32

    def __init__(self, folder: str, total: int, chunk_rows: int | None) -> None:
        self.folder = folder
        self.repository = icechunk.Repository.create(icechunk.local_filesystem_storage(folder))
        self.held = self.random_rows(total)
        session = self.repository.writable_session("main")
        array = zarr.create_array(
            session.store,
            shape=(total, self.WIDTH),
            chunks=(chunk_rows or total, self.WIDTH),
            dtype="uint8",
            compressors=None,
        )
        array[:] = self.held
        session.commit("stock")

    def random_rows(self, count: int) -> Any:
        return numpy.random.default_rng().integers(256, size=(count, self.WIDTH), dtype="uint8")

    def change(self, products: list[int]) -> Work:
        rows = self.random_rows(len(products))
        bases = rows[:, self.ID : 2 * self.ID] = self.held[products, : self.ID]
        self.held[products] = rows

        def commit() -> None:
            session = self.repository.writable_session("main")
            array = zarr.open_array(session.store).oindex
            assert (array[products, : self.ID] == bases).all()
            array[products, :] = rows
            session.commit("release")

        return commit

    def read_cold(self) -> int:
        repository = icechunk.Repository.open(icechunk.local_filesystem_storage(self.folder))
        return len(zarr.open_array(repository.readonly_session("main").store, mode="r")[:])


PEERS: dict[str, Callable[[str, int], Peer]] = {
    "delta-merge": DeltaMerge,
    "delta-append": DeltaAppend,
    "icechunk-rows": partial(Icechunk, chunk_rows=1),
    "icechunk-whole": partial(Icechunk, chunk_rows=None),
}


def timed(work: Work) -> list[float]:
    wall, cpu = time.perf_counter(), time.process_time()
    work()
    return [(time.perf_counter() - wall) * 1000, (time.process_time() - cpu) * 1000]


def main(name: str, folder: str, total: int, samples: int) -> None:
    icechunk.set_logs_filter("error")
    peer = PEERS[name](folder, total)

    def read() -> None:
        assert peer.read_cold() == total

    # The first run of each job warms up. Products come in the order that `measure` takes them in.
    jobs = {"cold-open": [timed(read) for _ in range(samples + 1)][1:]}
    order = (place * 1_000_003 % total for place in range(total))
    for count in (1, 300):
        changes = (sorted(next(order) for _ in range(count)) for _ in range(samples + 1))
        jobs[f"release-{count}"] = [timed(peer.change(products)) for products in changes][1:]
    print(json.dumps({"jobs": jobs}))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]), int(sys.argv[4]))
