# SPDX-License-Identifier: GPL-2.0
"""Run a case of the real suite: its contenders in turn, until each has a median that holds."""

from dataclasses import replace
from math import comb
from random import Random
from statistics import median
from typing import Callable, Iterator

import guest
import programs
from benchmarks.case import CONTENDERS, Case, Metrics, Run
from vm import topology
from vm.costs import CYCLE_NS

RUNS = 5

# While a median is in doubt, its contender goes on to the next of these numbers of runs.
MORE_RUNS = (8, 11, 15, 21, 31)

# Two times that are this far apart, with none between them, are in different groups.
GAP = 0.05
TIMES = ("time_s", "p99_ms")

# A timed run that takes this many simulated seconds has hung. The first run of a boot has no such
# limit, since the guest's clock skips ahead while it waits for the host's disk.
TIMEOUT_S = 60


def in_doubt(times: list[float]) -> bool:
    """Does the median's 90% confidence interval, by the sign test, span two groups of runs?"""
    count, trim = len(times), 0
    while 2 * sum(comb(count, k) for k in range(trim + 2)) <= 0.1 * 2 ** count:
        trim += 1
    interval = sorted(times)[trim:count - trim]
    return any(high - low > GAP * median(times) for low, high in zip(interval, interval[1:]))


def next_runs(case: Case, least: int, done: dict[Run, Metrics]) -> list[Run]:
    """The runs that are missing. Each round has the contenders in an order of its own."""
    runs = []
    for who in case.contenders:
        made: list[Metrics] = []
        while (run := Run(case, who, len(made) + 1)) in done:
            made.append(done[run])
        goal = least
        if len(made) >= max(least, RUNS) and any(in_doubt([each[name] for each in made])
                                                 for name in TIMES if name in made[0]):
            goal = next((more for more in MORE_RUNS if more > len(made)), 0)
        runs += [Run(case, who, number) for number in range(len(made) + 1, goal + 1)]
    return sorted(runs, key=lambda run: (run.number,
                                         Random(f"{run.number} {run.contender}").random()))


def metrics(lines: list[str], cpus: int) -> Metrics:
    """From what suite/run-case printed."""
    said = {kind: words for kind, *words in map(str.split, filter(str.strip, lines))}
    before, after = (dict(word.split("=") for word in said[kind]) for kind in ("before", "after"))
    count = {name: int(after[name]) - int(before[name]) for name in after}
    if count["kib_read"]:
        raise guest.GuestError("it waited for the disk, whose time is the host's")

    local = sum(count[name] for name in ("l3", "peer", "other_l3", "local_ram"))
    found = {"time_s": count["ns"] / 1e9,
             "local_pct": 100 * local / (local + count["other_node"] + count["remote_ram"]),
             "idle_pct": max(100 - 100 * count["busy"] * CYCLE_NS / count["ns"] / cpus, 0),
             "pages_moved": count["pages_moved"],
             "queued_pct": 100 * count["queued"] / count["busy"],
             "minsns": count["insns"] / 1e6}
    if "job_times" in said:
        stamps = list(map(float, said["job_times"]))
        durations = [end - start for start, end in zip(stamps[::2], stamps[1::2])]
        found["spread"] = max(durations) / min(durations)
    found.update({name: float(said[name][0]) for name in ("time_s", "p99_ms") if name in said})
    return {name: round(value, 4) for name, value in found.items()}


def job(runs: list[Run]) -> str:
    """The first run is not timed. It reads the programs in, and spreads them over the nodes."""
    untimed = f"run-case {runs[0].case.command}"
    command = f"timeout {TIMEOUT_S} {untimed}"
    lines = [". /bench-lib; set -e; affinectl run -- true",
             f"/suite/enter numactl --interleave=all {untimed}", "echo done"]
    for who in (CONTENDERS[run.contender] for run in runs):
        # The kill switch takes the class's hooks out of the other contenders' way.
        wrapper = "affinectl run -- " * who.needs_policy
        lines += [f"contender {who.numa_balancing} enabled={who.affine:d} {who.sysctls}",
                  f"PINNED={who.pinned:d} /suite/enter {wrapper}{command}", "echo done"]
    return "\n".join(lines)


def machine(case: Case) -> guest.Guest:
    nodes = len(topology.parse(case.topology).cpus)
    ready = programs.machine(f"{case.topology}/mem={4096 // nodes}", case.costs)
    return replace(ready, extras=(*ready.extras, f"{guest.SCRIPTS}/benchmarks/lib=/bench-lib"))


def boot(runs: list[Run], tell: Callable[[Run, Metrics], None]) -> dict[Run, Metrics]:
    """Raises GuestError, and so gives no time at all, if a program or the kernel fails."""
    case = runs[0].case
    cpus = sum(topology.parse(case.topology).cpus)
    waiting = [None, *runs]
    lines: list[str] = []
    results: dict[Run, Metrics] = {}

    def on_line(line: str) -> None:
        if line != "done":
            lines.append(line)
            return
        if run := waiting[0]:
            results[run] = metrics(lines, cpus)
            tell(run, results[run])
        del waiting[0], lines[:]

    try:
        if status := guest.run(machine(case), job(runs), on_line):
            raise guest.GuestError("\n".join([f"a program failed with status {status}", *lines]))
    except guest.GuestError as error:
        who = f", {waiting[0].contender}" if waiting and waiting[0] else ""
        raise guest.GuestError(f"{case.key}{who}: {error}") from None
    return results


def boots(case: Case, least: int, done: dict[Run, Metrics],
          tell: Callable[[Run, Metrics], None]) -> Iterator[dict[Run, Metrics]]:
    """Do the runs that done lacks, and yield the results of each boot."""
    done = dict(done)
    while runs := next_runs(case, least, done):
        results = boot(runs, tell)
        done.update(results)
        yield results
