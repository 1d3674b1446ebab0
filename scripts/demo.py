#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""Run unmodified programs under the fair class and under SCHED_AFFINE, and compare their times."""

import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from statistics import median

import guest
from benchmarks import timed
from benchmarks.case import Case, Metrics, Run
from benchmarks.plan import select

CONTENDERS = ("fair", "affine")
TITLES = {
    "xz/4x4/xeon/N+1 jobs": "17 xz jobs",
    "redis/4x4/xeon/4 servers": "4 Redis servers",
    "scripts/4x4/xeon/4 users": "4 shell scripts",
    "hackbench/4x4/xeon/4 groups of 4, pipes": "hackbench, 4 groups",
}


def tell(run: Run, metrics: Metrics) -> None:
    print(f"   {TITLES[run.case.key]}, {run.contender}, run {run.number}: "
          f"{metrics['time_s']:.2f} s", flush=True)


def show(title: str, *cells: str) -> None:
    print(f"{title:24}" + "".join(f"{cell:32}" for cell in cells).rstrip())


def compare(case: Case) -> list[str]:
    """A cell for each contender, and one for the ratio of their times."""
    done = {run: metrics for results in timed.boots(case, timed.RUNS, {}, tell)
            for run, metrics in results.items()}
    cells, medians = [], []
    for who in CONTENDERS:
        times, local = ([metrics[name] for run, metrics in done.items() if run.contender == who]
                        for name in ("time_s", "local_pct"))
        medians.append(median(times))
        cells.append(f"{median(times):.2f} s ({min(times):.2f}-{max(times):.2f}), "
                     f"{median(local):.0f}% local")
    return [*cells, f"{medians[1] / medians[0]:.2f}"]


def main() -> int:
    cases = [replace(select(key, True)[0], contenders=CONTENDERS) for key in TITLES]
    try:
        timed.machine(cases[0])
        print("== Running Debian's programs on 4 nodes of 4 CPUs; this takes a few minutes",
              flush=True)
        with ThreadPoolExecutor(guest.parallelism()) as pool:
            rows = list(pool.map(compare, cases))
    except guest.GuestError as error:
        print(f"demo: {error}", file=sys.stderr)
        return 1

    print()
    show("", "fair, NUMA balancing on", "SCHED_AFFINE", "time / fair's")
    for title, cells in zip(TITLES.values(), rows):
        show(title, *cells)
    print(f"\nMedians and ranges of at least {timed.RUNS} runs. 'Local' is the share of cache"
          " misses that are served\nwithin the node. The kernel and the programs are real. The "
          "times are simulated, with the\nlatencies of a two-socket Xeon. No multi-socket machine "
          "was used.\n'make bench' adds PostgreSQL, and pinning by hand.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
