"""Times `stocktake gate` on our spec, and compares its verdicts with jsoncompat's.

Run it from the top of the repository, on Python 3.13:

    pip install jsoncompat==0.5.0
    python benches/gate/measure.py target/release/stocktake
"""

import importlib
import json
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

RUNS = 5
ENTRY = "/$defs/entry"
STATES = ["embargoed", "live", "superseded", "withdrawn"]

# Each is a name, whether it should pass, and a new value for one place in the leaf's schema.
CHANGES: list[tuple[str, bool, str, Any]] = [
    ("reworded description", True, "/description", "Other words."),
    ("enum as anyOf", True, "/$defs/kind", {"anyOf": [{"const": "data"}, {"const": "structure"}]}),
    ("equivalent pattern", True, "/$defs/sha256/pattern", "^([a-f0-9]{2}){32}$"),
    ("new optional field", True, f"{ENTRY}/properties/owner", {"type": "string"}),
    ("new required field", False, f"{ENTRY}/allOf", [{"required": ["owner"]}]),
    ("narrower pattern", False, "/$defs/product_id/pattern", "^[A-Za-z0-9][A-Za-z0-9._-]{0,127}$"),
    ("narrower type", False, f"{ENTRY}/properties/artefacts/type", "object"),
    ("fifth state", False, f"{ENTRY}/properties/state/enum", [*STATES, "paused"]),
    ("field made optional", False, "/$defs/structure_source/required", ["registry"]),
    ("closed object", False, "/additionalProperties", False),
    ("moved condition", False, f"{ENTRY}/if/properties/state/const", "live"),
]


def changed(text: str, pointer: str, value: Any) -> str:
    schema = place = json.loads(text)
    *parents, last = pointer.split("/")[1:]
    for name in parents:
        place = place[name]
    place[last] = value
    return json.dumps(schema, indent=2)


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


class Repository:
    def __init__(self, program: Path, folder: Path) -> None:
        self.program, self.folder = program, folder
        shutil.copytree("spec", folder / "spec")
        git = ["git", "-c", "user.name=bench", "-c", "user.email=bench@example.com"]
        for arguments in (["init", "-q"], ["add", "."], ["commit", "-qm", "base"]):
            subprocess.run([*git, *arguments], cwd=folder, check=True)

    def gate(self, *arguments: str) -> int:
        command = [str(self.program), "gate", "--base", "HEAD", *arguments]
        return subprocess.run(command, cwd=self.folder, capture_output=True).returncode

    def time(self, name: str, status: int, *arguments: str) -> None:
        walls, cpus = [], []
        for _ in range(RUNS):
            wall, cpu = time.perf_counter(), children_cpu_seconds()
            if self.gate(*arguments) != status:
                sys.exit(f"{name}: the gate's exit status is not {status}")
            walls.append(time.perf_counter() - wall)
            cpus.append(children_cpu_seconds() - cpu)
        print(f"{name}: {statistics.median(walls):.2f} s, {statistics.median(cpus):.2f} s of CPU")

    def write(self, path: str, text: str) -> None:
        (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / path).write_text(text)

    def catalog(self, name: str, products: int, with_editions: bool) -> None:
        root, leaf, manifest = (
            Path(f"spec/vectors/{kind}/valid/{vector}.json").read_text()
            for kind, vector in (
                ("root", "every-field"),
                ("leaf", "exact-every-state"),
                ("manifest", "every-field"),
            )
        )
        document = json.loads(root)
        edition = json.loads(manifest)["edition_id"]
        for number in range(products):
            digest = f"{number:064x}"
            path = f"inventory/leaves/{digest}.json"
            document["products"][f"p{number}"] = {"leaf": path, "leaf_sha256": digest}
            if with_editions:
                self.write(f"{name}/{path}", leaf)
                self.write(f"{name}/products/p{number}/{edition}/manifest.json", manifest)
        self.write(f"{name}/inventory/000000000001.json", json.dumps(document))


def compare_verdicts(repository: Repository) -> None:
    jsoncompat = importlib.import_module("jsoncompat")
    path = "spec/schemas/leaf.schema.json"
    base = Path(path).read_text()
    checkers: dict[str, Callable[[str], bool]] = {
        "stocktake": lambda _: repository.gate() == 0,
        "jsoncompat": lambda new: jsoncompat.check_compat(base, new, "both"),
    }
    for checker, passes in checkers.items():
        wrong, start = [], time.perf_counter()
        for name, should_pass, pointer, value in CHANGES:
            new = changed(base, pointer, value)
            repository.write(path, new)
            if passes(new) != should_pass:
                wrong.append(name)
        each = (time.perf_counter() - start) / len(CHANGES)
        right = len(CHANGES) - len(wrong)
        print(f"{checker}: {right} of {len(CHANGES)} right, {each:.3f} s each; wrong: {wrong}")
    repository.write(path, base)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        repository = Repository(Path(sys.argv[1]).resolve(), Path(folder))
        repository.time("no change", 0)
        repository.catalog("wide", 70_000, with_editions=False)
        repository.time("a root of 70,000 products", 0, "--catalog", "wide")
        repository.catalog("full", 7_000, with_editions=True)
        repository.time("7,000 products with leaves and manifests", 0, "--catalog", "full")
        compare_verdicts(repository)
        table = json.loads(Path("spec/transitions.json").read_text())
        row = {"operation": "release", "from": "withdrawn", "to": "live", "guards": []}
        table["transitions"].append(row)
        repository.write("spec/transitions.json", json.dumps(table))
        repository.time("a new transition", 1)


if __name__ == "__main__":
    main()
