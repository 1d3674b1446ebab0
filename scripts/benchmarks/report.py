# SPDX-License-Identifier: GPL-2.0
"""usage: python3 -m benchmarks.report show|publish CASE...: write tables, plots and the raw CSV."""

import csv
import os
import sys
from collections import defaultdict
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any, Optional

import matplotlib.pyplot as plt

from benchmarks.case import Case, Target
from benchmarks.plan import ROWS
from benchmarks.store import OUT, PUBLISHED, Store

LABELS = {
    "time_s": "time, s", "local_pct": "misses served locally, %", "idle_pct": "idle, %",
    "pages_moved": "pages moved", "spread": "slowest / fastest", "p99_ms": "p99 latency, ms",
    "hog_cpu_s": "hogs' CPU time, s", "frames_per_s": "frames / s",
    "p99_wakeup_us": "99th percentile wakeup, us", "lost_pct": "instructions lost, %",
    "mib_per_s": "MiB a second", "vs_ideal": "last end / ideal", "missed_pct": "frames missed, %",
    "mmap_lock_us": "longest mmap_lock hold, us", "vs_top": "time / that of procps's top",
    "first_vs_top": "the same for the first refresh",
}
COLOURS = {"affine": "#d55e00", "all": "#e69f00", "fair": "#0072b2", "fair-off": "#56b4e9",
           "pinned": "#999999", "B": "#009e73", "C": "#f0e442", "D": "#cc79a7", "E": "#333333"}

Values = dict[tuple[str, str, str], list[float]]
Older = set[tuple[Case, str]]


def number(value: float) -> str:
    if 0 < value < 0.001:
        return f"{value:.4g}"
    return f"{value:.0f}" if value >= 1000 else f"{value:.4g}" if value < 10 else f"{value:.1f}"


def cell(runs: list[float]) -> str:
    if not runs:
        return "-"
    spread = f" ({number(min(runs))}-{number(max(runs))})" if min(runs) != max(runs) else ""
    return number(median(runs)) + spread


def runs_for(case: Case, target: Target, values: Values) -> list[list[float]]:
    return [values[case.key, who, target.metric] for who in (target.who, *target.rivals)]


def miss(case: Case, target: Target, values: Values) -> Optional[str]:
    """Says how case misses target, if it does."""
    own, *rivals = runs_for(case, target, values)
    best = min if target.op == "<=" else max
    limit, origin = target.limit, ""
    if rivals:
        rival = best(median(runs) for runs in rivals)
        limit = limit + rival if target.added else limit * rival
        origin = f", which is {target.limit:g} {'+' if target.added else 'x'} " + \
            ("the best rival" if rivals[1:] else target.rivals[0])
    if median(own) == best(median(own), limit):
        return None
    return f"{target.who}: {LABELS[target.metric]} is {cell(own)}; the target is " \
           f"{'at most' if target.op == '<=' else 'at least'} {number(limit)}{origin}"


def verdicts(cases: list[Case], values: Values) -> list[str]:
    """The targets that are missed, and the rows with a target that has no runs."""
    targets = [(case, target) for case in cases for target in case.targets]
    measured = [pair for pair in targets if all(runs_for(*pair, values))]
    misses = [f"- {case.key}: {text}" for case, target in measured
              if (text := miss(case, target, values))]
    lacking = by_machine([case for case, target in targets if (case, target) not in measured])

    return [f"Of {len(targets)} targets, {len(measured) - len(misses)} are met, {len(misses)} "
            f"missed and {len(targets) - len(measured)} not measured.", "", *misses,
            *(f"- {machine}: runs are lacking for " +
              ", ".join(dict.fromkeys(case.row for case in shown))
              for machine, shown in lacking.items())]


def table(cases: list[Case], metrics: list[str], values: Values, older: Older) -> list[str]:
    lines = ["| Case | Scheduler | runs | " + " | ".join(LABELS[name] for name in metrics) + " |",
             "|---" * (3 + len(metrics)) + "|"]
    for case in cases:
        for who in case.contenders:
            title = f"{case.machine}, {case.name}" if who == case.contenders[0] else ""
            count = max(len(values[case.key, who, name]) for name in metrics)
            mark = " †" if (case, who) in older else ""
            lines.append(f"| {title} | {who} | {count}{mark} | " +
                         " | ".join(cell(values[case.key, who, name]) for name in metrics) + " |")
    return lines


def by_machine(cases: list[Case]) -> dict[str, list[Case]]:
    machines = defaultdict(list)
    for case in cases:
        machines[case.machine].append(case)
    return machines


def comparison(cases: list[Case], values: Values, older: Older) -> list[str]:
    """For the cases that fair has run: each other contender's median time over fair's."""
    others = ("affine", "all", "pinned", "fair-off")
    lines = [f"| {'Time / fair':48}| fair, s |" + "".join(f" {who:>8} |" for who in others),
             "|" + "-" * 49 + "|--------:|" + "---------:|" * len(others)]

    def add(title: str, fair: str, ratios: list[Optional[float]]) -> None:
        lines.append(f"| {title:48}| {fair:>7} |" +
                     "".join(f" {ratio:8.2f} |" if ratio else f" {'-':>8} |" for ratio in ratios))

    measured = [case for case in cases if values[case.key, "fair", "time_s"]]
    for machine, shown in by_machine(measured).items():
        rows = []
        for case in shown:
            fair = median(values[case.key, "fair", "time_s"])
            rows.append([median(runs) / fair if (runs := values[case.key, who, "time_s"]) else 0
                         for who in others])
            mark = " †" if (case, "affine") in older else ""
            add(f"{machine}, {case.row}, {case.name}{mark}", f"{fair:.2f}", list(rows[-1]))
        add(f"**{machine}, geometric mean**", "",
            [geometric_mean(filter(None, column)) if any(column) else None
             for column in zip(*rows)])
    return lines


def plot(cases: list[Case], title: str, values: Values, path: Path) -> None:
    """Bars of median times with their ranges, relative to the fair class's."""
    machines = by_machine(cases)
    sizes = [len(shown) + 2 for shown in machines.values()]
    figure, panels = plt.subplots(len(machines), 1, squeeze=False, layout="constrained",
                                  figsize=(9, 1 + 0.4 * sum(sizes)), height_ratios=sizes)

    for (machine, shown), panel in zip(machines.items(), panels[:, 0]):
        for y, case in enumerate(shown):
            fair = values[case.key, "fair", "time_s"] or values[case.key, "fair-off", "time_s"]
            height = 0.8 / len(case.contenders)
            for slot, who in enumerate(case.contenders if fair else ()):
                if runs := [run / median(fair) for run in values[case.key, who, "time_s"]]:
                    mid = median(runs)
                    panel.barh(y - 0.4 + (slot + 0.5) * height, mid - 1, height, left=1,
                               color=COLOURS[who], label=None if y else who,
                               xerr=[[mid - min(runs)], [max(runs) - mid]],
                               error_kw={"linewidth": 0.7})
        panel.axvline(1, color="black", linewidth=0.8)
        panel.set_yticks(range(len(shown)), [f"{case.row}, {case.name}" if case.costs else case.name
                                             for case in shown])
        panel.set_ylim(len(shown) - 0.5, -0.5)
        panel.set_title(machine)

    figure.suptitle(title)
    panels[-1, 0].set_xlabel("time / fair's (less is better)")
    panels[0, 0].legend(loc="upper left", bbox_to_anchor=(1, 1))
    figure.savefig(path, dpi=80)


def write_csv(records: list[dict[str, Any]], path: Path) -> None:
    with open(path, "w", newline="") as file:
        writer = csv.DictWriter(file, list(dict.fromkeys(key for r in records for key in r)),
                                lineterminator="\n")
        writer.writeheader()
        writer.writerows(sorted(records, key=lambda r: (r["case"], r["contender"], r["run"])))


def main() -> None:
    publish = sys.argv[1] == "publish"
    folder, store = PUBLISHED if publish else OUT, Store(exact=publish)
    older = store.fill_in(folder / "runs.csv") if publish else set()
    cases = [store.cases[key] for key in sys.argv[2:]]
    done = {run: metrics for run, metrics in store.done.items() if run.case in cases}
    values: Values = defaultdict(list)
    for run, metrics in done.items():
        for metric, value in metrics.items():
            values[run.case.key, run.contender, metric].append(value)

    summary = verdicts(cases, values)
    measured = {run.case for run in done}

    folder.mkdir(parents=True, exist_ok=True)
    lines = ["# Benchmark tables", "",
             "Written by `scripts/bench.py` from [runs.csv](runs.csv). Each cell is a median, with "
             "its range. The times of the real suite are **simulated**, and the others "
             "**modelled**, in an emulator. No multi-socket machine was used."]
    if older:
        lines += ["", "† These runs were made with an earlier version of the series or the tests. "
                  "In the first table the mark is for the column `affine`."]
    ratios = []
    if real := [case for case in cases if case.costs and case in measured]:
        ratios = comparison(real, values, older)
        plot(real, "Unmodified programs (simulated)", values, folder / "suite.png")
        lines += ["", "## The real suite", "", *ratios, "", "![The real suite](suite.png)"]
    lines += ["", "## Targets that are missed", "", *summary]
    for row, (title, metrics_shown) in ROWS.items():
        if shown := [case for case in cases if case.row == row and case in measured]:
            lines += ["", f"## {title}", "", *table(shown, metrics_shown.split(), values, older)]
            if row == "2002":
                plot(shown, f"{title} (modelled)", values, folder / "2002.png")
                lines += ["", f"![{title}](2002.png)"]

    (folder / "tables.md").write_text("\n".join(lines) + "\n")
    write_csv([store.records[run] for run in done], folder / "runs.csv")
    print(*summary, "", *ratios, "",
          f"== These times come from an emulator. See {os.path.relpath(folder / 'tables.md')}",
          sep="\n")


if __name__ == "__main__":
    main()
