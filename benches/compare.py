"""Runs the catalog and its peers on the same jobs, prints Markdown tables and draws a chart."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median
from typing import Any

PRODUCTS = 7000
# No run changes a product twice, so there is room for about twenty samples of 300.
SAMPLES = 10
JOBS = {"release-1": "One product", "release-300": "300 products", "cold-open": "Cold read"}
OURS = {
    "root-and-leaf, no runtime": ["--log=root-and-leaf"],
    "root-and-leaf, Tokio": ["--log=root-and-leaf", "--tokio"],
    "Delta log, no runtime": ["--log=delta"],
    "Delta log, Tokio": ["--log=delta", "--tokio"],
}
PEERS = {
    "deltalake MERGE": "delta-merge",
    "Icechunk, a chunk a product": "icechunk-rows",
    "Icechunk, one chunk": "icechunk-whole",
    "deltalake append (a smaller job)": "delta-append",
}

# For each job, its samples of wall and CPU time in milliseconds.
Samples = dict[str, list[list[float]]]


def run(*command: str | Path) -> Any:
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def ours(measure: Path, parent: Path, options: list[str], *runs: list[str]) -> list[Any]:
    """Stocks a catalog, and starts `measure` on it for each of `runs`."""
    with tempfile.TemporaryDirectory(dir=parent) as folder:
        run(measure, folder, *options)
        os.sync()
        return [run(measure, folder, *options, *jobs) for jobs in runs]


def peer(parent: Path, name: str) -> Any:
    with tempfile.TemporaryDirectory(dir=parent) as folder:
        script = Path(__file__).with_name("peers.py")
        return run(sys.executable, script, name, folder, str(PRODUCTS), str(SAMPLES))


def medians(samples: list[list[float]]) -> tuple[float, float]:
    return median(wall for wall, _ in samples), median(cpu for _, cpu in samples)


def table(title: str, jobs: dict[str, str], rows: dict[str, Samples]) -> None:
    print(f"\n| {title} | {' | '.join(jobs.values())} |\n|---|{'--:|' * len(jobs)}")
    for name, samples in rows.items():
        cells = ("{:.1f} ({:.1f})".format(*medians(samples[job])) for job in jobs)
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def chart(rows: dict[str, Samples]) -> str:
    """A panel of bars for each job, each panel on its own scale."""
    parts, height = [], 44 + 22 * len(rows)
    for line, name in enumerate(rows):
        parts.append(f'<text x="214" y="{48 + 22 * line}" text-anchor="end">{name}</text>')
    for panel, (job, title) in enumerate(JOBS.items()):
        left, walls = 224 + 220 * panel, [medians(samples[job])[0] for samples in rows.values()]
        parts.append(f'<text x="{left}" y="22" font-weight="bold">{title}, ms</text>')
        for line, (name, wall) in enumerate(zip(rows, walls, strict=True)):
            top, width = 36 + 22 * line, 160 * wall / max(walls)
            fill = "#0a58b5" if name in OURS else "#8c959f"
            parts.append(
                f'<rect x="{left}" y="{top}" width="{width:.1f}" height="16" fill="{fill}"/>'
                f'<text x="{left + width + 4:.1f}" y="{top + 12}">{wall:.1f}</text>'
            )
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 890 {height}" font-size="12" '
        'font-family="sans-serif">\n<rect width="100%" height="100%" fill="#fff"/>\n'
        + "\n".join(parts)
        + "\n</svg>\n"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", type=Path, help="the `measure` program, built for release")
    parser.add_argument("--tmpfs", type=Path, default="/dev/shm", help="a folder in memory")
    parser.add_argument("--disk", type=Path, default="/var/tmp", help="a folder on a disk")
    parser.add_argument("--chart", type=Path, help="write the first table here, as SVG")
    parser.add_argument("--rounds", type=int, default=3, help="turns that each contender gets")
    given = parser.parse_args()
    for folder in (given.tmpfs, given.disk):
        if not folder.is_dir():
            parser.error(f"there is no folder {folder}. Name others with --tmpfs and --disk")
    print(f"Median wall (CPU) ms. Load average at the start: {os.getloadavg()[0]:.1f}")

    # Taking turns spreads whatever else the machine is doing over all of them.
    rows: dict[str, Samples] = {name: {job: [] for job in JOBS} for name in OURS | PEERS}
    jobs = [f"--samples={SAMPLES}", "cold-open", "release-1", "release-300"]
    for _ in range(given.rounds):
        for name, row in rows.items():
            if name in OURS:
                [result] = ours(given.measure, given.tmpfs, OURS[name], jobs)
            else:
                result = peer(given.tmpfs, PEERS[name])
            for job, samples in result["jobs"].items():
                row[job] += samples
    table("On tmpfs", JOBS, rows)
    if given.chart:
        given.chart.write_text(chart(rows))

    durable = {
        "release-1": "One product",
        "release-300": "300 products",
        "seal-1": "Seal one",
        "cold-job-300": "Cold job of 300",
    }
    rows, runs = {}, ["--samples=5", *durable]
    for name, options in OURS.items():
        rows[name] = ours(given.measure, given.disk, options, runs)[0]["jobs"]
    table("On disk, synced", durable, rows)

    print("\n| Peak memory, MB | 7,000 products | 70,000 products |\n|---|--:|--:|")
    for log in ("root-and-leaf", "delta"):
        peaks = []
        for products in (PRODUCTS, 10 * PRODUCTS):
            options = [f"--log={log}", f"--products={products}", "--tokio"]
            [result] = ours(given.measure, given.tmpfs, options, ["--samples=0", "release-300"])
            peaks.append(f"{(result['peak_kib'] or 0) * 1024 / 1e6:.0f}")
        print(f"| {log} | {' | '.join(peaks)} |")
    print(f"\nLoad average at the end: {os.getloadavg()[0]:.1f}")


if __name__ == "__main__":
    main()
