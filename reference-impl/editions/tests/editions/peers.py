"""Other programs' view of our files: the DuckLake extension's, and delta-rs's."""

import json
import sys
from importlib import resources
from typing import Any


def ducklake(folder: str, query: str) -> list[Any]:
    """Runs a query on the edition in `folder`."""
    import duckdb

    package = resources.files("duckdb_extension_ducklake")
    extension = package / "extensions" / f"v{duckdb.__version__}" / "ducklake.duckdb_extension"
    lake = duckdb.connect(config={"autoinstall_known_extensions": False})
    lake.load_extension(str(extension))
    options = f"READ_ONLY, DATA_PATH '{folder}/../data/', OVERRIDE_DATA_PATH true"
    lake.execute(f"ATTACH 'ducklake:{folder}/tables.ducklake' AS lake ({options}); USE lake")
    return list(lake.execute(query).fetchall())


def read_delta(folder: str) -> list[Any]:
    """The number of versions, then the rows."""
    from deltalake import DeltaTable
    from pyarrow.fs import LocalFileSystem, SubTreeFileSystem

    table = DeltaTable(folder)
    # Arrow's threads must not read through Python, or they may abort its exit (delta-rs#2184).
    files = SubTreeFileSystem(folder, LocalFileSystem())
    return [table.version() + 1, *table.to_pyarrow_table(filesystem=files).to_pylist()]


def write_delta(folder: str) -> list[Any]:
    """A partitioned table with a checkpoint, and a row that has been deleted since."""
    import pyarrow
    from deltalake import DeltaTable, write_deltalake

    rows = pyarrow.table(
        {"area": ["01", "NA", "01"], "year": [2024, 2024, 2025], "value": [1.5, None, 3.0]}
    )
    write_deltalake(folder, rows, partition_by=["area"])
    DeltaTable(folder).create_checkpoint()
    DeltaTable(folder).delete("year = 2025")
    return []


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:]), default=str))
