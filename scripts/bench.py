#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""Run the benchmarks in guests. Runs that are done already are kept, so it resumes."""

import argparse
import contextlib
import csv
import functools
import hashlib
import json
import re
import shlex
import subprocess
import sys
import tempfile
import threading
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import guest
from bench_plan import CONTENDERS, Case, select

REPO = guest.SCRIPTS.parent
OUT = REPO / "out/bench"
PUBLISHED = REPO / "docs/results"

# How many seconds of work one boot takes on, and an interruption can lose.
BOOT_SHARE = 240


@dataclass(frozen=True)
class Run:
    case: Case
    contender: str
    number: int

    def shell(self) -> str:
        who = CONTENDERS[self.contender]
        command = f". /bench-lib; RUN={self.number}; {self.case.command} {who.knobs}"
        wrapper = "affinectl run -- " if who.affine else ""
        return f"contender {who.numa_balancing} {who.sysctls} && " \
               f"{wrapper}sh -c {shlex.quote(command)}"


@functools.cache
def fingerprint(flavour: str) -> str:
    """A result stays valid while its kernel's source and the workloads do."""
    git = ["git", "-C", guest.script("series", "path")]
    tests = "tools/testing/selftests/sched_affine"
    paths = [f"{tests}/workload*", f"{tests}/lib/job.c", f"{tests}/lib/area.c"]
    if flavour != "stock":
        paths += ["fs", "include", "kernel", "mm"]
    source = subprocess.check_output([*git, "rev-parse", "base^{tree}"]) + \
        subprocess.check_output([*git, "diff", "base", "--", *paths])
    return hashlib.sha256(source).hexdigest()[:12]


class Store:
    """One JSON object a line, for each run. A line that was cut short is run again."""

    def __init__(self) -> None:
        self.path = OUT / "runs.jsonl"
        self.lock = threading.Lock()
        self.records: list[dict[str, object]] = []
        self.done: set[tuple[object, ...]] = set()
        OUT.mkdir(parents=True, exist_ok=True)
        for line in self.path.read_text().splitlines() if self.path.exists() else ():
            with contextlib.suppress(json.JSONDecodeError):
                self.admit(json.loads(line))

    def admit(self, record: dict[str, object]) -> bool:
        """Take a record in, unless it is known already or its source has changed."""
        who = CONTENDERS.get(str(record["contender"]))
        key = (record["case"], record["command"], record["contender"], record["run"])
        if not who or record["source"] != fingerprint(who.flavour) or key in self.done:
            return False
        self.done.add(key)
        self.records.append(record)
        return True

    def keep(self, record: dict[str, object]) -> None:
        with self.lock, open(self.path, "a") as file:
            if self.admit(record):
                print("\n" + json.dumps(record), end="", file=file)

    def has(self, run: Run) -> bool:
        return (run.case.key, run.case.command, run.contender, run.number) in self.done

    def add(self, run: Run, metrics: dict[str, float]) -> None:
        self.keep({"case": run.case.key, "command": run.case.command, "contender": run.contender,
                   "run": run.number, "source": fingerprint(CONTENDERS[run.contender].flavour),
                   **metrics})

    def adopt(self, path: Path) -> None:
        """Keep the runs of an earlier report that still hold."""
        with open(path, newline="") as file:
            for row in csv.DictReader(file):
                text = {key: row.pop(key) for key in ("case", "command", "contender", "source")}
                self.keep({**text, "run": int(row.pop("run")),
                           **{key: float(value) for key, value in row.items() if value}})


def compiler_extras(folder: Path) -> tuple[str, ...]:
    """The real compiler, and the selftests as preprocessed source for it."""
    tests = Path(guest.script("series", "path")) / "tools/testing/selftests"
    for source in (tests / "sched_affine").rglob("*.c"):
        subprocess.run(["gcc", "-E", "-D_GNU_SOURCE", f"-I{tests}", str(source), "-o",
                        str(folder / f"{source.stem}.i")], check=True)
    cc1 = subprocess.check_output(["gcc", "-print-prog-name=cc1"], text=True).strip()
    return ("make", "gcc", "as", cc1, f"{folder}=/sources")


def split_into_boots(runs: list[Run]) -> list[list[Run]]:
    groups: dict[tuple[str, str, str], list[list[Run]]] = defaultdict(lambda: [[]])
    for run in runs:
        boots = groups[CONTENDERS[run.contender].flavour, run.case.topology, run.case.mode]
        if sum(other.case.cost for other in boots[-1]) > BOOT_SHARE:
            boots.append([])
        boots[-1].append(run)
    return [boot for boots in groups.values() for boot in boots]


class Session:
    def __init__(self, store: Store, total: int) -> None:
        self.store, self.total = store, total
        self.finished = 0
        self.start = time.monotonic()

    def boot(self, runs: list[Run]) -> bool:
        """Keeps the results if the kernel stayed quiet. Returns whether each run has one."""
        case, current = runs[0].case, runs[0]
        results: dict[Run, dict[str, float]] = {}

        def on_line(line: str) -> None:
            nonlocal current
            kind, _, rest = line.partition(" ")
            if kind == "run":
                current = runs[int(rest)]
            elif kind == "result":
                pairs = (word.split("=") for word in rest.split())
                results[current] = {key: float(value) for key, value in pairs}
                self.finished += 1
                print(f"[{self.finished}/{self.total}, {(time.monotonic() - self.start) / 60:.0f}"
                      f" min] {current.case.key}, {current.contender}: {rest}", flush=True)
            else:
                print(f"{current.case.key}, {current.contender}: {line}", flush=True)

        # The class is used once first, so that normal tasks run with its hooks switched on.
        job = ". /bench-lib; affinectl run -- true 2>/dev/null\n" + \
              "\n".join(f"echo run {index}; {run.shell()}" for index, run in enumerate(runs))
        with tempfile.TemporaryDirectory() as folder:
            extras = ("perf", "hackbench", f"{guest.SCRIPTS}/bench-lib=/bench-lib",
                      *(compiler_extras(Path(folder)) if case.mode == "parallel" else ()))
            memory = "" if case.topology == "8x8" else "/mem=1024"
            try:
                guest.run(guest.Guest(case.topology + memory, case.mode,
                                      CONTENDERS[runs[0].contender].flavour, extras=extras),
                          job, on_line, timeout=1200)
            except guest.GuestError as error:
                print(f"bench: {error}", file=sys.stderr)
                return False
        for run, metrics in results.items():
            self.store.add(run, metrics)
        return len(results) == len(runs)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full", action="store_true", help="all cases, not just the headline")
    parser.add_argument("--case", help="only the cases whose names contain this")
    parser.add_argument("--runs", type=int, default=3, help="runs of each (default: 3)")
    parser.add_argument("--skip", metavar="REGEX", help="leave out runs, by 'CASE, CONTENDER'")
    parser.add_argument("--list", action="store_true", help="name the cases, and run none")
    parser.add_argument("--publish", action="store_true",
                        help="update docs/results/, whose runs are kept while they hold")
    args = parser.parse_args()

    cases = select(args.case, args.full)
    if not cases:
        parser.error(f"no case contains '{args.case}'; --full --list names them")
    if args.runs < 1:
        parser.error("--runs must be at least 1")
    if args.publish and (args.case or not args.full):
        parser.error("--publish replaces all results, so it needs --full and no --case")
    try:
        skip = re.compile(args.skip or "^$")
    except re.error as error:
        parser.error(f"--skip: {error}")
    if args.list:
        print("\n".join(f"{case.key}: {case.command}" for case in cases))
        return 0

    guest.script("deps", "bench")
    guest.script("series", "import")
    store = Store()
    if args.publish and (PUBLISHED / "runs.csv").exists():
        store.adopt(PUBLISHED / "runs.csv")
    runs = [run for case in cases for contender in case.contenders
            if not skip.search(f"{case.key}, {contender}")
            for number in range(1, args.runs + 1)
            if not store.has(run := Run(case, contender, number))]

    complete = True
    if runs:
        flavours = {CONTENDERS[run.contender].flavour for run in runs}
        for flavour in flavours:
            fingerprint(flavour)
        guest.prepare(*(guest.Guest(flavour=flavour) for flavour in flavours))
        boots = split_into_boots(runs)
        print(f"== {len(runs)} runs to do, in {len(boots)} guests", flush=True)
        with ThreadPoolExecutor(guest.parallelism()) as pool:
            complete = all(list(pool.map(Session(store, len(runs)).boot, boots)))

    # Debian's matplotlib belongs to Debian's Python, which need not be the first on the path.
    python = "/usr/bin/python3" if Path("/usr/bin/python3").exists() else sys.executable
    subprocess.run([python, str(guest.SCRIPTS / "bench_report.py"),
                    str(PUBLISHED if args.publish else OUT),
                    *(case.key for case in cases)], check=True)
    if not complete:
        print("bench: some runs gave no result; run it again to repeat those", file=sys.stderr)
    return 0 if complete else 1


if __name__ == "__main__":
    sys.exit(main())
