"""Times refcat's commands on a made-up Statistics Canada table, beside DuckDB's own copy of it.

    tables.py REFCAT LIBDUCKDB FOLDER [--rows N] [--runs N]

LIBDUCKDB is a shared library of the DuckDB version that REFCAT is built with. The table
shows the median of each figure over the runs, which alternate between the commands.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path

# Runs the SQL in argv[2] with the library in argv[1], and prints what the query alone took.
DUCKDB = """
import ctypes, sys, time
library, database, connection = ctypes.CDLL(sys.argv[1]), ctypes.c_void_p(), ctypes.c_void_p()
library.duckdb_open(None, ctypes.byref(database))
library.duckdb_connect(database, ctypes.byref(connection))
wall, cpu = time.perf_counter(), time.process_time()
failed = library.duckdb_query(connection, sys.argv[2].encode(), None)
print(time.perf_counter() - wall, time.process_time() - cpu)
sys.exit(failed)
"""

Figures = tuple[float, float, float]


def table(first: int, rows: int, series: int, file: str) -> str:
    """SQL that writes `rows` observations: 15 quoted columns, `series` rows for each month."""
    place, product = f"(i % {series} // 25)", "(i % 25)"
    return f"""COPY (SELECT
        printf('%d-%02d', 1900 + i // {series * 12}, i // {series} % 12 + 1) AS REF_DATE,
        'Region ' || {place} AS GEO, '2021A0000' || {place} AS DGUID,
        'Some product group, number ' || {product} AS Products, 'Dollars' AS UOM, '81' AS UOM_ID,
        'units' AS SCALAR_FACTOR, '0' AS SCALAR_ID, 'v' || (41690000 + i % {series}) AS VECTOR,
        ({place} + 1) || '.' || ({product} + 1) AS COORDINATE,
        (hash(i) % 1000000 / 10)::DECIMAL(12, 1) AS "VALUE",
        NULL AS STATUS, NULL AS SYMBOL, NULL AS TERMINATED, '1' AS DECIMALS
        FROM range({first}, {first + rows}) AS t(i)) TO '{file}' (FORCE_QUOTE *)"""


def measure(*command: str) -> Figures:
    """Seconds of wall time and of CPU, and the peak resident megabytes."""
    with open("output", "wb") as output:
        began = time.perf_counter()
        _, status, usage = os.wait4(subprocess.Popen(command, stdout=output).pid, 0)
    if status != 0:
        sys.exit(f"{command[:2]} failed")
    return time.perf_counter() - began, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ["refcat", "libduckdb", "folder"]:
        parser.add_argument(name, type=lambda text: str(Path(text).resolve()))
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--runs", type=int, default=5)
    given = parser.parse_args()
    os.makedirs(given.folder)
    os.chdir(given.folder)

    def duckdb(sql: str) -> Figures:
        memory = measure(sys.executable, "-c", DUCKDB, given.libduckdb, sql)[2]
        wall, cpu = map(float, Path("output").read_text().split())
        return wall, cpu, memory

    series = max(1000, given.rows // 1000)
    duckdb(table(0, given.rows, series, "table.csv"))
    duckdb(table(given.rows, 1000, series, "month.csv"))
    print(f"{given.rows:,} rows, {os.path.getsize('table.csv') / 1e6:,.0f} MB of CSV")
    total = "SELECT GEO, sum(VALUE) FROM observations GROUP BY GEO"
    steps = {
        "load": ["load", "catalog", "p", "table.csv"],
        "seal": ["seal", "catalog", "p"],
        "append 1,000 rows": ["load", "catalog", "p", "month.csv", "--append"],
        "seal the append": ["seal", "catalog", "p"],
        "query, a sum by region": ["query", "catalog", "p", total],
        "search": ["search", "catalog", "p", "region 7"],
    }
    figures: defaultdict[str, list[Figures]] = defaultdict(list)
    for _ in range(given.runs):
        figures["DuckDB, CSV to Parquet"].append(duckdb("COPY (FROM 'table.csv') TO 'a.parquet'"))
        measure(given.refcat, "create", "catalog")
        for name, arguments in steps.items():
            figures[name].append(measure(given.refcat, *arguments))
        shutil.rmtree("catalog")
    print("| Step | Wall, s | CPU, s | Peak memory, MB |\n|---|---|---|---|")
    for name, runs in figures.items():
        wall, cpu, memory = map(statistics.median, zip(*runs, strict=True))
        print(f"| {name} | {wall:.2f} | {cpu:.2f} | {memory:.0f} |")
    shutil.rmtree(given.folder)


if __name__ == "__main__":
    main()
