# SPDX-License-Identifier: GPL-2.0
"""The runs that are done, each with a hash of the source that it depends on."""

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
from bench_case import Metrics, Run
from bench_plan import all_cases
from costs import PROFILES

OUT = guest.SCRIPTS.parent / "out/bench"

TESTS = "tools/testing/selftests/sched_affine"


@functools.cache
def fingerprint(flavour: str, costs: str) -> str:
    """A result stays valid while its kernel, its workloads and its emulator do."""
    git = ["git", "-C", guest.script("series", "path")]
    paths = [] if flavour == "stock" else ["fs", "include", "kernel", "mm"]
    files = [guest.SCRIPTS / f"config/{name}.config" for name in ("guest", "x86_64", "server")]
    if costs:
        files += sorted([*guest.SCRIPTS.glob("suite/*"), *guest.SCRIPTS.glob("timed/*")])
    else:
        paths += [f"{TESTS}/workload*", f"{TESTS}/lib/job.c", f"{TESTS}/lib/area.c"]
    return hashlib.sha256(b"".join([
        subprocess.check_output([*git, "rev-parse", "base^{tree}"]),
        subprocess.check_output([*git, "diff", "base", "--", *paths]),
        PROFILES[costs].option().encode() if costs else b"",
        *(file.read_bytes() for file in files)])).hexdigest()[:12]


def record(run: Run, metrics: Metrics) -> dict[str, Any]:
    return {"case": run.case.key, "command": run.case.command, "contender": run.contender,
            "run": run.number,
            "source": fingerprint(run.case.flavour(run.contender), run.case.costs), **metrics}


class Store:
    """One JSON object a line, for each run. A line that was cut short is run again."""

    def __init__(self) -> None:
        self.path = OUT / "runs.jsonl"
        self.lock = threading.Lock()
        self.cases = {case.key: case for case in all_cases()}
        self.done: dict[Run, Metrics] = {}
        OUT.mkdir(parents=True, exist_ok=True)
        for line in self.path.read_text().splitlines() if self.path.exists() else ():
            with contextlib.suppress(json.JSONDecodeError):
                self.done.update(self.valid(json.loads(line)))

    def valid(self, row: dict[str, Any]) -> dict[Run, Metrics]:
        """The run that row records, unless its case or its source has changed."""
        case = self.cases.get(row["case"])
        if not case or row["contender"] not in case.contenders:
            return {}
        run = Run(case, row["contender"], int(row["run"]))
        now = record(run, {})
        if (row["command"], row["source"]) != (now["command"], now["source"]):
            return {}
        return {run: {key: float(value) for key, value in row.items()
                      if key not in now and value != ""}}

    def add(self, results: dict[Run, Metrics]) -> None:
        with self.lock, open(self.path, "a") as file:
            for run, metrics in results.items():
                if run not in self.done:
                    self.done[run] = metrics
                    print("\n" + json.dumps(record(run, metrics)), end="", file=file)

    def adopt(self, path: Path) -> None:
        """Keep the runs of an earlier report that still hold."""
        with open(path, newline="") as file:
            for row in csv.DictReader(file):
                self.add(self.valid(row))
