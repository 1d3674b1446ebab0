# SPDX-License-Identifier: GPL-2.0
"""Run the cases that count instructions or model their time, many in one boot."""

import shlex
from collections import defaultdict
from typing import Callable

import guest
from benchmarks.case import CONTENDERS, Metrics, Run

RUNS = 3

# How many seconds of work one boot takes on, and an interruption can lose.
BOOT_SHARE = 240


def split_into_boots(runs: list[Run]) -> list[list[Run]]:
    groups: dict[tuple[str, str], list[list[Run]]] = defaultdict(lambda: [[]])
    for run in runs:
        boots = groups[run.case.flavour(run.contender), run.case.topology]
        if sum(other.case.cost for other in boots[-1]) > BOOT_SHARE:
            boots.append([])
        boots[-1].append(run)
    return [boot for boots in groups.values() for boot in boots]


def machine(run: Run) -> guest.Guest:
    memory = "" if run.case.topology == "8x8" else "/mem=1024"
    return guest.Guest(run.case.topology + memory, flavour=run.case.flavour(run.contender),
                       extras=("perf", "top", "/lib/terminfo/d/dumb",
                               f"{guest.SCRIPTS}/benchmarks/lib=/bench-lib",
                               f"{guest.SCRIPTS}/benchmarks/top=/bench-top"))


def shell(run: Run) -> str:
    who = CONTENDERS[run.contender]
    command = f". /bench-lib; RUN={run.number}; {run.case.command}"
    return f"contender {who.numa_balancing} {who.sysctls} && " \
           f"{'affinectl run -- ' * who.affine}sh -c {shlex.quote(command)}"


def boot(runs: list[Run], tell: Callable[[Run, Metrics], None]) -> dict[Run, Metrics]:
    """The runs that gave a result. Raises GuestError if the kernel did not stay quiet."""
    current = runs[0]
    results: dict[Run, Metrics] = {}

    def on_line(line: str) -> None:
        nonlocal current
        kind, _, rest = line.partition(" ")
        if kind == "run":
            current = runs[int(rest)]
        elif kind == "result":
            pairs = (word.split("=") for word in rest.split())
            results[current] = {key: float(value) for key, value in pairs}
            tell(current, results[current])
        else:
            print(f"{current.case.key}, {current.contender}: {line}", flush=True)

    # The class is used once first, so that normal tasks run with its hooks switched on.
    job = ". /bench-lib; affinectl run -- true 2>/dev/null\n" + \
          "\n".join(f"echo run {index}; {shell(run)}" for index, run in enumerate(runs))
    guest.run(machine(runs[0]), job, on_line, timeout=1200)
    return results
