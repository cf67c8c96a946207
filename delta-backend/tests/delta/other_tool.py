"""Does one job on a Delta table with `deltalake`, and prints what it found as JSON."""

import json
import sys
from collections.abc import Callable

import pyarrow as pa
from deltalake import DeltaTable, QueryBuilder, write_deltalake
from pyarrow.dataset import Dataset, field
from pyarrow.fs import LocalFileSystem, SubTreeFileSystem


def dataset(path: str) -> Dataset:
    """Arrow's threads must not read through Python, or they may abort its exit (delta-rs#2184)."""
    files = SubTreeFileSystem(path, LocalFileSystem())
    return DeltaTable(path).to_pyarrow_dataset(filesystem=files)


def read(path: str) -> object:
    table = DeltaTable(path)
    rows = dataset(path).to_table().to_pylist()
    live = dataset(path).to_table(filter=field("state") == "live")
    columns = [live[name].to_pylist() for name in ("product_id", "edition_id", "manifest_sha256")]
    micros = live["state_changed_at"].cast(pa.int64()).to_pylist()
    query = QueryBuilder().register("inventory", table)
    by_sql = query.execute("SELECT * FROM inventory WHERE state = 'live'").read_all()
    commits = list(table.history())
    headers = [json.loads(c["userMetadata"]) for c in reversed(commits) if "userMetadata" in c]
    return {
        "live": sorted(zip(*columns, micros, strict=True)),
        "live_by_sql": by_sql.num_rows,
        "rows": sorted(
            (r["state"], r["event_seq"], r["event_kind"], r["event_reason"]) for r in rows
        ),
        "history": [(h["seq"], h["event"], h["embargo"]) for h in headers],
        "everything": repr((rows, commits)),
    }


def maintain(path: str) -> object:
    """What a platform does to every table, with the table's own retention."""
    table = DeltaTable(path)
    merged = table.optimize.z_order(["manifest_sha256"])["numFilesRemoved"]
    table.create_checkpoint()
    table.cleanup_metadata()
    table.vacuum(dry_run=False, full=True)
    return {"files_merged": merged}


def purge(path: str) -> object:
    table = DeltaTable(path)
    table.optimize.compact()
    deleted = table.vacuum(retention_hours=0, enforce_retention_duration=False, dry_run=False)
    return {"files_deleted": len(deleted)}


def publish(path: str) -> object:
    return DeltaTable(path).update(new_values={"state": "live"}, predicate="state = 'embargoed'")


def write_partitioned(path: str) -> object:
    rows = pa.table({"area": ["01", "NA", "NA", "x"], "value": [1.5, None, 3.0, 4.0]})
    write_deltalake(path, rows, partition_by=["area"])
    DeltaTable(path).delete("area = 'x'")
    return read_plain(path)


def read_plain(path: str) -> object:
    return sorted(map(repr, dataset(path).to_table().to_pylist()))


JOBS: list[Callable[[str], object]] = [
    read,
    maintain,
    purge,
    publish,
    write_partitioned,
    read_plain,
]

if __name__ == "__main__":
    print(json.dumps({job.__name__: job for job in JOBS}[sys.argv[1]](sys.argv[2])))
