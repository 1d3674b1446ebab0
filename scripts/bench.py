#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""Run the benchmarks in guests. Runs that are done already are kept, so it resumes."""

import argparse
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Callable, Optional

import guest
from benchmarks import counted, timed
from benchmarks.case import Case, Metrics, Run
from benchmarks.plan import select
from benchmarks.store import PUBLISHED, Store, record
from vm.costs import PROFILES


class Runner:
    """Its tasks return whether all of their runs gave a result."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.start = time.monotonic()

    def tell(self, run: Run, metrics: Metrics) -> None:
        print(f"[{(time.monotonic() - self.start) / 60:.1f} min] {run.case.key}, {run.contender}:",
              *(f"{name}={value:g}" for name, value in metrics.items()), flush=True)

    def timed(self, case: Case, least: int) -> bool:
        for results in timed.boots(case, least, self.store.done, self.tell):
            self.store.add(results)
        return True

    def counted(self, runs: list[Run]) -> bool:
        results = counted.boot(runs, self.tell)
        self.store.add(results)
        return len(results) == len(runs)

    def tasks(self, cases: list[Case], runs: Optional[int]) -> list[Callable[[], bool]]:
        """Also builds what they need, and takes the hashes before the source can change."""
        tasks: list[Callable[[], bool]] = []
        for case in filter(lambda case: case.costs, cases):
            if missing := timed.next_runs(case, runs or timed.RUNS, self.store.done):
                for run in missing:
                    record(run, {})
                timed.machine(case)
                tasks.append(partial(self.timed, case, runs or timed.RUNS))

        missing = [run for case in cases if not case.costs for who in case.contenders
                   for number in range(1, (runs or counted.RUNS) + 1)
                   if (run := Run(case, who, number)) not in self.store.done]
        for boot in counted.split_into_boots(missing):
            for run in boot:
                record(run, {})
            guest.prepare(counted.machine(boot[0]))
            tasks.append(partial(self.counted, boot))
        return tasks


def attempt(task: Callable[[], bool]) -> bool:
    try:
        return task()
    except guest.GuestError as error:
        print(f"bench: {error}", file=sys.stderr)
        return False


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full", action="store_true", help="all cases, not just the headline")
    parser.add_argument("--case", help="only the cases whose names contain this")
    parser.add_argument("--costs", choices=PROFILES,
                        help="the real suite's profile (default: that of each machine)")
    parser.add_argument("--runs", type=int, help=f"runs of each, at least (default: "
                        f"{timed.RUNS} in the real suite, else {counted.RUNS})")
    parser.add_argument("--skip", metavar="REGEX", help="leave out runs, by 'CASE, CONTENDER'")
    parser.add_argument("--list", action="store_true", help="name the cases, and run none")
    parser.add_argument("--publish", action="store_true",
                        help="update docs/results/, whose runs are kept while they hold")
    args = parser.parse_args()

    cases = select(args.case, args.full, args.costs)
    if not cases:
        parser.error(f"no case contains '{args.case}'; --full --list names them")
    if args.runs is not None and args.runs < 1:
        parser.error("--runs must be at least 1")
    if args.publish and (args.case or args.costs or not args.full):
        parser.error("--publish replaces all results, so it needs --full, and no --case or --costs")
    try:
        skip = re.compile(args.skip or "^$")
    except re.error as error:
        parser.error(f"--skip: {error}")
    if args.list:
        print("\n".join(f"{case.key}: {case.command}" for case in cases))
        return 0

    guest.script("deps", "bench")
    guest.script("tree/series", "import")
    store = Store(exact=args.publish)
    if args.publish and (PUBLISHED / "runs.csv").exists():
        store.adopt(PUBLISHED / "runs.csv")

    wanted = [replace(case, contenders=tuple(
        who for who in case.contenders if not skip.search(f"{case.key}, {who}"))) for case in cases]
    try:
        tasks = Runner(store).tasks(wanted, args.runs)
    except guest.GuestError as error:
        print(f"bench: {error}", file=sys.stderr)
        return 1
    with ThreadPoolExecutor(guest.parallelism()) as pool:
        complete = all(list(pool.map(attempt, tasks)))

    # Debian's matplotlib belongs to Debian's Python, which need not be the first on the path.
    python = "/usr/bin/python3" if Path("/usr/bin/python3").exists() else sys.executable
    subprocess.run([python, "-m", "benchmarks.report", "publish" if args.publish else "show",
                    *(case.key for case in cases)], cwd=guest.SCRIPTS, check=True)
    if not complete:
        print("bench: some runs gave no result; run it again to repeat those", file=sys.stderr)
    return 0 if complete else 1


if __name__ == "__main__":
    sys.exit(main())
