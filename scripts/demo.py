#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""Run the same jobs under the fair class and under SCHED_AFFINE, and show them side by side."""

import sys
from collections import defaultdict

import guest

POLICIES = {"normal": "fair class, NUMA balancing on", "affine": "SCHED_AFFINE"}
JOBS = "workload numa_test jobs=17 mib=4 work_ms=3000 rows=1"
SCRIPTS = "workload sdet jobs=16 mib=0"
COLUMN = 44


def side_by_side(label: str, cells: list[str]) -> None:
    print((f"{label:20}" + "".join(f"{cell:{COLUMN}}" for cell in cells)).rstrip())


def bar(row: list[str]) -> str:
    """The part of a job's time beyond its 3 s of work, which is what the scheduler adds."""
    wall = float(row[-1])
    return f"{wall:4.2f} s {row[-3]:>6} local |" + "#" * min(round((wall - 3) / 0.05), 22)


def main() -> int:
    rows: dict[str, list[list[str]]] = defaultdict(list)
    results: dict[str, list[dict[str, float]]] = defaultdict(list)
    policy = ""

    def on_line(line: str) -> None:
        nonlocal policy
        kind, *words = line.split() or [""]
        if kind == "policy":
            policy = words[0]
            print(f"== Running: {POLICIES[policy]}", flush=True)
        elif kind == "#" and words[0].isdigit():
            rows[policy].append(words)
        elif kind == "result":
            results[policy].append({k: float(v) for k, v in (word.split("=") for word in words)})
        elif kind != "#":
            print(line)

    guest.prepare(guest.Guest())
    print("== Booting a guest with 4 nodes of 4 CPUs; this takes about a minute", flush=True)
    job = "\n".join(f"set -e; echo policy {name}; {JOBS} policy={name}; {SCRIPTS} policy={name}"
                    for name in POLICIES)
    try:
        if guest.run(guest.Guest(), job, on_line):
            raise guest.GuestError("a workload failed")
    except guest.GuestError as error:
        print(f"demo: {error}", file=sys.stderr)
        return 1

    def compare(label: str, index: int, metric: str, form: str) -> None:
        side_by_side(label, [form.format(results[name][index][metric]) for name in POLICIES])

    print("\n17 memory-bound jobs of 3 s on 16 CPUs, fastest first. Each # is 50 ms lost.\n")
    side_by_side("", list(POLICIES.values()))
    for pair in zip(*(sorted(rows[name], key=lambda row: float(row[-1])) for name in POLICIES)):
        side_by_side("", [bar(row) for row in pair])
    compare("all done after", 0, "time_s", "{:.2f} s")
    compare("slowest / fastest", 0, "spread", "{:.2f}")
    compare("pages moved", 0, "pages_moved", "{:.0f}")

    print("\n16 users, each running a script of short commands on private files.\n")
    compare("all done after", 1, "time_s", "{:.2f} s")
    compare("near their files", 1, "local_pct", "{:.0f}%")

    print("\nThe kernel, its decisions and the pages' places are real. The times are modelled:\n"
          "remote memory counts as 1.3 times slower. No multi-socket machine was used.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
