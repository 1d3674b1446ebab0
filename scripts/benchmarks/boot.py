# SPDX-License-Identifier: GPL-2.0
"""Count the instructions from power-on to multi-user.target, with and without the class."""

import re
import tempfile
from pathlib import Path
from statistics import median

import guest
from benchmarks.timed import RUNS
from tests.plan import with_debian


def million_instructions(machine: guest.Guest) -> float:
    lines: list[str] = []
    status = guest.run(machine, "counters after && systemctl is-system-running --wait",
                       lines.append)
    count = re.search(r" insns=(\d+)", "\n".join(lines))
    if status or not count:
        raise guest.GuestError("Debian did not boot in full:\n" + "\n".join(lines))
    return int(count[1]) / 1e6


def main() -> None:
    guest.script("deps", "test-full")
    for mode in ("off", "all"):
        machine = guest.Guest("2x2/mem=1024", "timed", append=f"sched_affine={mode}")
        guest.prepare(machine)
        with tempfile.TemporaryDirectory() as folder:
            machine = with_debian(machine, Path(folder))
            counts = [million_instructions(machine) for _ in range(RUNS)]
        print(f"sched_affine={mode}: {median(counts):.0f} million instructions",
              f"({min(counts):.0f}-{max(counts):.0f})", flush=True)


if __name__ == "__main__":
    main()
