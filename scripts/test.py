#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""Run the tests, most of them in guests, several side by side, and count the verdicts."""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import guest
from tests.plan import PARTS, Part

LOGS = guest.SCRIPTS.parent / "out/test"


class Tally:
    """Reads the TAP of one part's commands. A command must keep to its plan and exit 0."""

    def __init__(self, part: Part) -> None:
        self.part = part
        self.counts: Counter[str] = Counter()
        self.log = open(LOGS / f"{part.name}.log", "w", buffering=1)
        self.notes: list[str] = []
        self.trouble: list[str] = []
        self.planned = self.seen = self.bad = self.ended = 0

    def record(self, verdict: str, what: str) -> None:
        self.counts[verdict] += 1
        notes = "".join(f"\n        {note}" for note in self.notes if verdict != "passed")
        print(f"{verdict:8}{self.part.name}: {what}{notes}", flush=True)
        if verdict != "passed":
            reasons = "".join(f"\n        {note}" for note in self.notes if ":Expected " in note)
            self.trouble.append(f"{verdict:8}{self.part.name}: {what}{reasons}")
        self.notes = []

    def feed(self, line: str) -> None:
        print(line, file=self.log)
        if plan := re.fullmatch(r"1\.\.(\d+)", line):
            self.planned = int(plan[1])
        elif result := re.match(r"(not )?ok \d+ (?:- )?(.*)", line):
            self.seen += 1
            self.bad += bool(result[1])
            self.record("failed" if result[1] else "skipped" if "# SKIP" in line else "passed",
                        result[2])
        elif end := re.fullmatch(r"exit (\d+) from command (\d+)", line):
            if (int(end[1]) and not self.bad) or not self.seen or self.seen != self.planned:
                self.record("failed", f"'{self.part.commands[int(end[2])]}' gave {self.seen} of "
                                      f"{self.planned} verdicts and exit status {end[1]}")
            self.planned = self.seen = self.bad = 0
            self.ended += 1
        else:
            self.notes = [*self.notes[-40:], line]

    def finish(self) -> None:
        if self.ended != len(self.part.commands):
            self.record("failed", f"{self.ended} of {len(self.part.commands)} commands ended")


def run_on_host(job: str, tally: Tally) -> None:
    with subprocess.Popen(["sh", "-c", job], cwd=guest.SCRIPTS / "tests/host", text=True,
                          stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as shell:
        for line in shell.stdout or ():
            tally.feed(line.rstrip("\n"))


def run_part(part: Part) -> Tally:
    tally = Tally(part)
    job = "\n".join(f'({command}) 2>&1; echo "exit $? from command {index}"'
                    for index, command in enumerate(part.commands))
    if not part.guest:
        run_on_host(job, tally)
        tally.finish()
        return tally

    start = time.monotonic()
    try:
        with tempfile.TemporaryDirectory() as folder:
            guest.run(part.setup(part.guest, Path(folder)) if part.setup else part.guest,
                      job, tally.feed)
        tally.finish()
        tally.record("passed", f"clean kernel log ({time.monotonic() - start:.0f} s)")
    except (guest.GuestError, subprocess.CalledProcessError) as error:
        print(error, file=tally.log)
        tally.record("failed", str(error))
    return tally


def main() -> int:
    names = [part.name for part in PARTS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full", action="store_true", help="also run the slow parts")
    parser.add_argument("parts", nargs="*", metavar="PART", help="only these: " + " ".join(names))
    args = parser.parse_args()
    for name in args.parts:
        if name not in names:
            parser.error(f"there is no part '{name}'; there are: {' '.join(names)}")

    parts = [part for part in PARTS
             if (part.name in args.parts if args.parts else args.full or not part.slow)]
    needs_more = any(part.setup for part in parts)
    guest.script("deps", "test", "mail", *(["test-full"] if needs_more else []))
    guest.prepare(*(part.guest for part in parts if part.guest))
    LOGS.mkdir(parents=True, exist_ok=True)
    print(f"== Running {len(parts)} parts; their output goes to {os.path.relpath(LOGS)}")

    with ThreadPoolExecutor(guest.parallelism()) as pool:
        tallies = list(pool.map(run_part, parts))

    if trouble := [line for tally in tallies for line in tally.trouble]:
        print("== What did not pass", *trouble, sep="\n")
    counts = sum((tally.counts for tally in tallies), Counter[str]())
    print(f"{counts['passed']} passed, {counts['failed']} failed, {counts['skipped']} skipped")
    return 1 if counts["failed"] or counts["skipped"] else 0


if __name__ == "__main__":
    sys.exit(main())
