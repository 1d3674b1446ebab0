# SPDX-License-Identifier: GPL-2.0
"""The runs that are done, each with hashes of the source that it depends on."""

import contextlib
import csv
import functools
import hashlib
import json
import subprocess
import threading
from pathlib import Path
from typing import Any

import guest
from benchmarks.case import CONTENDERS, Case, Metrics, Run
from benchmarks.plan import all_cases
from programs import PACKAGES
from vm.costs import PROFILES

OUT = guest.SCRIPTS.parent / "out/bench"
PUBLISHED = guest.SCRIPTS.parent / "docs/results"

KERNEL = ("fs", "include", "kernel", "mm")
TESTS = "tools/testing/selftests/sched_affine"


def digest(*parts: bytes) -> str:
    return hashlib.sha256(b"".join(parts)).hexdigest()[:12]


def changes(*paths: str) -> bytes:
    """What the kernel tree has there that the base does not."""
    tree = guest.script("tree/series", "path")
    return subprocess.check_output(["git", "-C", tree, "diff", "base", "--", *paths])


@functools.cache
def series_hash(flavour: str, switched_off: bool) -> str:
    """With the kill switch off, the class decides nothing, and only its hooks count."""
    if flavour == "stock":
        return ""
    if switched_off:
        return digest(changes(*KERNEL, ":!kernel/sched/affine", ":!mm/residency.c"),
                      changes("kernel/sched/affine/affine.h"))
    return digest(changes(*KERNEL))


def is_rival(run: Run) -> bool:
    """The real suite runs the class's rivals on its kernel, with the kill switch off."""
    return bool(run.case.costs) and not CONTENDERS[run.contender].affine


@functools.cache
def setup_hash(costs: str, contender: str) -> str:
    """Of all else that a run depends on: the base, the workloads, the contender, the emulator."""
    files = [guest.SCRIPTS / f"kbuild/config/{name}.config"
             for name in ("guest", "x86_64", "server")]
    files += [guest.SCRIPTS / "benchmarks/lib", guest.SCRIPTS.parent / "patches/base"]
    if costs:
        files += [*sorted(guest.SCRIPTS.glob("suite/*")), guest.SCRIPTS / "vm/timed/qemu.patch"]
        workloads = repr((PROFILES[costs], PACKAGES)).encode()
    else:
        workloads = changes(f"{TESTS}/workload*", f"{TESTS}/lib/job.c", f"{TESTS}/lib/area.c")
    return digest(workloads, repr(CONTENDERS[contender]).encode(),
                  *(file.read_bytes() for file in files))


def record(run: Run, metrics: Metrics) -> dict[str, Any]:
    return {"case": run.case.key, "command": run.case.command, "contender": run.contender,
            "run": run.number, "setup": setup_hash(run.case.costs, run.contender),
            "series": series_hash(run.case.flavour(run.contender), is_rival(run)), **metrics}


def figures(row: dict[str, Any]) -> Metrics:
    return {key: float(value) for key, value in row.items()
            if key not in ("case", "command", "contender", "run", "setup", "series")
            and value != ""}


class Store:
    """One JSON object a line, for each run. A line that was cut short is run again.

    Unless exact is set, the runs of the class's rivals outlast a change to its hooks too.
    """

    def __init__(self, exact: bool) -> None:
        self.exact = exact
        self.path = OUT / "runs.jsonl"
        self.lock = threading.Lock()
        self.cases = {case.key: case for case in all_cases()}
        self.done: dict[Run, Metrics] = {}
        # The lines as they were written, with the hashes of that time.
        self.records: dict[Run, dict[str, Any]] = {}
        OUT.mkdir(parents=True, exist_ok=True)
        for line in self.path.read_text().splitlines() if self.path.exists() else ():
            with contextlib.suppress(json.JSONDecodeError):
                row = json.loads(line)
                for run, metrics in self.valid(row).items():
                    self.done[run], self.records[run] = metrics, row

    def valid(self, row: dict[str, Any]) -> dict[Run, Metrics]:
        """The run that row records, unless its case or its source has changed."""
        case = self.cases.get(row["case"])
        if not case or row["contender"] not in case.contenders:
            return {}
        run = Run(case, row["contender"], int(row["run"]))
        now = record(run, {})
        keys = ["command", "setup"] + ([] if is_rival(run) and not self.exact else ["series"])
        if any(row.get(key) != now[key] for key in keys):
            return {}
        return {run: figures(row)}

    def add(self, results: dict[Run, Metrics]) -> None:
        with self.lock, open(self.path, "a") as file:
            for run, metrics in results.items():
                if run not in self.done:
                    self.done[run], self.records[run] = metrics, record(run, metrics)
                    print("\n" + json.dumps(self.records[run]), end="", file=file)

    def adopt(self, path: Path) -> None:
        """Keep the runs of an earlier report that still hold."""
        with open(path, newline="") as file:
            for row in csv.DictReader(file):
                self.add(self.valid(row))

    def fill_in(self, path: Path) -> set[tuple[Case, str]]:
        """For a contender that has no run of a case, take those of an earlier report.

        Returns the cases and contenders whose runs are therefore of other source.
        """
        current = {(run.case, run.contender) for run in self.done}
        older = set()
        with open(path, newline="") as file:
            for row in csv.DictReader(file):
                case = self.cases.get(row["case"])
                if case and case.command == row["command"] and \
                        (case, row["contender"]) not in current:
                    run = Run(case, row["contender"], int(row["run"]))
                    self.done[run], self.records[run] = figures(row), row
                    older.add((case, run.contender))
        return older
