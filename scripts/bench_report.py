# SPDX-License-Identifier: GPL-2.0
"""usage: bench_report.py FOLDER CASE...: write tables, plots and the raw CSV."""

import csv
import os
import sys
from collections import defaultdict
from pathlib import Path
from statistics import median
from typing import Any, Optional

import matplotlib.pyplot as plt

from bench import Store
from bench_plan import ROWS, Case, Target, all_cases

LABELS = {
    "time_s": "time, s", "local_pct": "local, %", "vs_ideal": "time / ideal",
    "spread": "slowest / fastest", "pages_moved": "pages moved", "moves_per_s": "moves / s",
    "same_node_pct": "messages within a node, %", "hog_cpu_s": "hogs' CPU time, s",
    "frames_per_s": "frames / s", "p99_wakeup_us": "99th percentile wakeup, us",
    "wasted_pct": "idle while a thread waits, %", "lost_pct": "instructions lost, %",
    "mmap_lock_us": "longest mmap_lock hold, us",
}
PLOTTED = ("surplus", "sdet", "hackbench", "2002")
COLOURS = {"affine": "#d55e00", "fair": "#0072b2", "fair-off": "#56b4e9", "bound": "#999999",
           "B": "#009e73", "C": "#f0e442", "D": "#cc79a7", "E": "#333333"}

Values = dict[tuple[str, str, str], list[float]]


def number(value: float) -> str:
    if 0 < value < 0.001:
        return f"{value:.4g}"
    return f"{value:.0f}" if value >= 1000 else f"{value:.4g}" if value < 10 else f"{value:.1f}"


def cell(runs: list[float]) -> str:
    if not runs:
        return "-"
    spread = f" ({number(min(runs))}-{number(max(runs))})" if min(runs) != max(runs) else ""
    return number(median(runs)) + spread


def miss(case: Case, target: Target, values: Values) -> Optional[str]:
    """Says how case misses target, if it does."""
    own, *rivals = (values[case.key, who, target.metric] for who in (target.who, *target.rivals))
    if not own or not all(rivals):
        return f"{LABELS[target.metric]} was not measured"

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


def table(cases: list[Case], metrics: list[str], values: Values) -> list[str]:
    lines = ["| Case | Scheduler | " + " | ".join(LABELS[name] for name in metrics) + " |",
             "|---" * (2 + len(metrics)) + "|"]
    for case in cases:
        for who in case.contenders:
            title = f"{case.topology}, {case.name}" if who == case.contenders[0] else ""
            lines.append(f"| {title} | {who} | " +
                         " | ".join(cell(values[case.key, who, name]) for name in metrics) + " |")
    return lines


def plot(cases: list[Case], title: str, metric: str, values: Values, path: Path) -> None:
    """Bars of medians with their ranges. Times are drawn relative to the fair class's."""
    topologies = list(dict.fromkeys(case.topology for case in cases))
    rows = max(sum(case.topology == name for case in cases) for name in topologies)
    figure, panels = plt.subplots(1, len(topologies), squeeze=False, layout="constrained",
                                  figsize=(1 + 5.5 * len(topologies), 1.6 + 0.5 * rows))

    for topology, panel in zip(topologies, panels[0]):
        shown = [case for case in cases if case.topology == topology]
        for y, case in enumerate(shown):
            fair = values[case.key, "fair", metric] or values[case.key, "fair-off", metric]
            scale = median(fair) if metric == "time_s" and fair else 1
            height = 0.8 / len(case.contenders)
            for slot, who in enumerate(case.contenders):
                if runs := [run / scale for run in values[case.key, who, metric]]:
                    mid = median(runs)
                    panel.barh(y - 0.4 + (slot + 0.5) * height, mid - 1, height, left=1,
                               color=COLOURS[who], label=None if y else who,
                               xerr=[[mid - min(runs)], [max(runs) - mid]],
                               error_kw={"linewidth": 0.7})
        panel.axvline(1, color="black", linewidth=0.8)
        panel.set_yticks(range(len(shown)), [case.name for case in shown])
        panel.invert_yaxis()
        panel.set_title(topology)
        panel.set_xlabel(("time / fair's" if metric == "time_s" else LABELS[metric]) +
                         " (less is better)")

    figure.suptitle(f"{title} (modelled)")
    panels[0][-1].legend(loc="upper left", bbox_to_anchor=(1, 1))
    figure.savefig(path, dpi=80)


def write_csv(records: list[dict[str, Any]], path: Path) -> None:
    with open(path, "w", newline="") as file:
        writer = csv.DictWriter(file, list(dict.fromkeys(key for r in records for key in r)),
                                lineterminator="\n")
        writer.writeheader()
        writer.writerows(sorted(records, key=lambda r: (r["case"], r["contender"], r["run"])))


def main() -> None:
    folder = Path(sys.argv[1])
    cases = {case.key: case for case in all_cases() if case.key in sys.argv[2:]}
    records: list[dict[str, Any]] = [
        r for r in Store().records
        if r["case"] in cases and r["command"] == cases[str(r["case"])].command]
    values: Values = defaultdict(list)
    for record in records:
        for metric in LABELS.keys() & record.keys():
            values[record["case"], record["contender"], metric].append(record[metric])

    misses = [f"- {case.key}: {text}" for case in cases.values() for target in case.targets
              if (text := miss(case, target, values))]
    total = sum(len(case.targets) for case in cases.values())
    summary = [f"{total - len(misses)} of {total} targets are met.", "", *misses]

    folder.mkdir(parents=True, exist_ok=True)
    lines = ["# Benchmark tables", "",
             "Written by `scripts/bench.py` from [runs.csv](runs.csv). Each cell is a median, with "
             "its range. Times are **modelled**, in an emulator; no multi-socket machine was used.",
             "", "## Targets that are missed", "", *summary]
    for row, (title, metrics) in ROWS.items():
        if shown := [case for case in cases.values() if case.row == row]:
            lines += ["", f"## {title}", "", *table(shown, metrics.split(), values)]
            if row in PLOTTED:
                plot(shown, title, metrics.split()[0], values, folder / f"{row}.png")
                lines += ["", f"![{title}]({row}.png)"]

    (folder / "tables.md").write_text("\n".join(lines) + "\n")
    write_csv(records, folder / "runs.csv")
    print("\n".join([*summary, "", f"== See {os.path.relpath(folder / 'tables.md')}"]))


if __name__ == "__main__":
    main()
