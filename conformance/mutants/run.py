"""Tests a random sample of cargo-mutants' mutants with the conformance suite alone.

The mutants are compiled into one scratch copy of the workspace, each behind a switch, so that a
sample takes one optimised build and not one for each. Run it from the top of the repository.
"""

import argparse
import hashlib
import json
import os
import re
import shutil
import subprocess
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

SOURCE = "reference-impl/catalog/src"
PROTOCOL = [
    *("held", "marker", "objects", "paths", "storage", "sweep", "transaction"),
    *("rules/*", "log/root_leaf*", "working/{mod,discard,repair,seal}"),
    "admin/{mod,export,expunge,inbox,prune,rebuild,recovery,release,takedown,upload}",
]
SWITCH = """
pub(crate) fn is_mutant(number: usize) -> bool {
    static CHOSEN: std::sync::LazyLock<Option<usize>> =
        std::sync::LazyLock::new(|| std::env::var("MUTANT").ok()?.parse().ok());
    *CHOSEN == Some(number)
}
"""
TEST = """
use stocktake_suite::catalog::{CatalogSuite, Reference};
use stocktake_suite::harness::Search;

fn main() {
    let cases = std::env::args().nth(1).unwrap().parse().unwrap();
    let search = Search { seed: 1, cases, shrink_time: Default::default(), ..Search::default() };
    let report = search.run(&CatalogSuite::new(&Reference::default()), &|_| {}).unwrap();
    let rule = report.failure.map_or(String::new(), |failure| failure.violation.rule);
    println!("{} {} {rule}", report.verdict, report.trace_digest);
}
"""
CARGO = os.environ.get("CARGO", "cargo")


@dataclass(frozen=True)
class Mutant:
    number: int
    name: str
    file: str
    body: tuple[int, int]
    mutated_body: str


def offset(text: str, place: dict[str, int]) -> int:
    lines = text.splitlines(keepends=True)
    return sum(map(len, lines[: place["line"] - 1])) + place["column"] - 1


def locate(number: int, listed: dict[str, Any]) -> Mutant:
    text = Path(listed["file"]).read_text()
    start, end = (offset(text, listed["span"][edge]) for edge in ("start", "end"))
    first, last = (offset(text, listed["function"]["span"][edge]) for edge in ("start", "end"))
    signature = re.compile(r"^[^/\n]*\bfn ", re.MULTILINE).search(text, text.rfind("\n", 0, first))
    assert signature
    brace = text.index("{", signature.end())
    body = text[brace:start] + listed["replacement"] + text[end:last]
    return Mutant(number, listed["name"], listed["file"], (brace, last), body)


def every_mutant() -> list[Mutant]:
    files = [f"--file={SOURCE}/{pattern}.rs" for pattern in PROTOCOL]
    command = ["cargo", "mutants", "--package=refcat-catalog", "--list", "--json", *files]
    listed = json.loads(subprocess.check_output(command))
    return [locate(number, one) for number, one in enumerate(listed) if one["function"]]


def shuffled(mutants: list[Mutant], seed: int) -> list[Mutant]:
    """An order in which a mutant keeps its place when lines move, or when others come and go."""
    twins: Counter[str] = Counter()

    def place(mutant: Mutant) -> bytes:
        name = re.sub(r":\d+:\d+:", "", mutant.name)
        twins[name] += 1
        return hashlib.sha256(f"{seed} {name} {twins[name]}".encode()).digest()

    return sorted(mutants, key=place)


def weave(work: Path, files: set[str], mutants: list[Mutant]) -> dict[tuple[str, int], Mutant]:
    """Writes `files` with their mutants, and returns the mutant that each line belongs to."""
    owners = {}
    for file in files:
        by_body = defaultdict(list)
        for mutant in mutants:
            if mutant.file == file:
                by_body[mutant.body].append(mutant)
        text, woven, copied = Path(file).read_text(), "", 0
        for (start, end), variants in sorted(by_body.items()):
            woven += text[copied:start] + "{\n"
            for mutant in variants:
                first = woven.count("\n") + 1
                woven += f"if crate::is_mutant({mutant.number}) {mutant.mutated_body} else\n"
                owners.update({(file, n): mutant for n in range(first, woven.count("\n") + 1)})
            woven, copied = woven + text[start:end] + "}", end
        (work / file).write_text(woven + text[copied:])
    return owners


def viable(work: Path, mutants: list[Mutant]) -> list[Mutant]:
    """Leaves out the mutants that the compiler objects to, until it accepts the rest."""
    files = {mutant.file for mutant in mutants}
    command = [CARGO, "check", "-q", "-p", "refcat-catalog", "--message-format=json"]
    while True:
        owners = weave(work, files, mutants)
        checked = subprocess.run(command, cwd=work, capture_output=True, check=False)
        if checked.returncode == 0:
            return mutants
        messages = [json.loads(line).get("message") for line in checked.stdout.splitlines()]
        errors = [message for message in messages if message and message["level"] == "error"]
        blamed = set()
        for error in errors:
            spans = sorted(error["spans"], key=lambda span: not span["is_primary"])
            places = [(span["file_name"], span["line_start"]) for span in spans]
            blamed.update([owners[place] for place in places if place in owners][:1])
        if not blamed:
            raise SystemExit("".join(e["rendered"] for e in errors) + checked.stderr.decode())
        mutants = [mutant for mutant in mutants if mutant not in blamed]


def run(program: Path, mutant: Mutant | None, cases: int) -> list[str]:
    environment = {"MUTANT": str(mutant.number)} if mutant else {}
    try:
        ran = subprocess.run(
            ["prlimit", f"--as={4 << 30}", program, str(cases)],
            env={"PATH": os.environ["PATH"], **environment},
            capture_output=True,
            text=True,
            timeout=max(60, cases / 50),
            check=False,
        )
    except subprocess.TimeoutExpired:
        return ["hang", ""]
    return ran.stdout.split() or ["crash", ""]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path, help="a scratch folder, outside the repository")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--sample", type=int, default=150)
    parser.add_argument("--skip", type=int, default=0, help="pass over this many first")
    parser.add_argument("--only", default="", help="test the mutants whose names match this regex")
    parser.add_argument("--cases", type=int, default=4000)
    options = parser.parse_args()
    work: Path = options.work.resolve()
    population = shuffled(every_mutant(), options.seed)
    sample = population[options.skip :][: options.sample]
    sample = [mutant for mutant in sample if re.search(options.only, mutant.name)]
    for name in subprocess.check_output(["git", "ls-files"], text=True).splitlines():
        (work / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(name, work / name)
    (work / SOURCE / "lib.rs").write_text(Path(SOURCE, "lib.rs").read_text() + SWITCH)
    (work / "conformance/suite/examples/mutant.rs").write_text(TEST)
    mutants = viable(work, sample)
    build = [CARGO, "build", "-q", "--release", "-p", "stocktake-suite", "--example", "mutant"]
    subprocess.run([*build, "--target-dir=target"], cwd=work, stderr=subprocess.DEVNULL, check=True)
    program = work / "target/release/examples/mutant"
    baseline = run(program, None, options.cases)
    assert baseline[0] == "pass", baseline
    counts: Counter[str] = Counter(listed=len(population), unviable=len(sample) - len(mutants))
    for mutant in mutants:
        verdict, digest, *rule = run(program, mutant, options.cases)
        counts["survived" if verdict == "pass" else "killed"] += 1
        same = ["(the same requests)"] if digest == baseline[1] else []
        print(verdict, *rule, *same, mutant.name.removeprefix(SOURCE + "/"), flush=True)
    print(dict(counts))


if __name__ == "__main__":
    main()
