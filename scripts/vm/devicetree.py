# SPDX-License-Identifier: GPL-2.0
"""Big and little CPUs for an arm64 guest. Only the kernel's view changes, and not their speed."""

import subprocess
from pathlib import Path

HZ = 1_000_000_000
CLOCK, BIG, LITTLE = 0x7000, 0x7001, 0x7002

# The capacity and the microwatts of each kind, by the phandle of its table of operating points.
KINDS = {BIG: (1024, 1_000_000), LITTLE: (400, 100_000)}


def big_little(command: list[str], cpus: int, little: int, folder: Path) -> list[str]:
    """Options for this QEMU command. A fixed clock and one operating point make an energy model."""
    tree = str(folder / "dtb")
    subprocess.run([*command, "-machine", f"dumpdtb={tree}"], check=True, capture_output=True)

    def put(node: str, name: str, *values: object) -> None:
        kind = "s" if values and isinstance(values[0], str) else "u"
        subprocess.run(["fdtput", "-p", "-t", kind, tree, node, name, *map(str, values)],
                       check=True)

    put("/cpu-clock", "compatible", "fixed-clock")
    put("/cpu-clock", "#clock-cells", 0)
    put("/cpu-clock", "clock-frequency", HZ)
    put("/cpu-clock", "phandle", CLOCK)

    for table, (_, power) in KINDS.items():
        node = f"/opp-table-{table}"
        put(node, "compatible", "operating-points-v2")
        put(node, "opp-shared")
        put(node, "phandle", table)
        put(f"{node}/opp-{HZ}", "opp-hz", 0, HZ)
        put(f"{node}/opp-{HZ}", "opp-microwatt", power)

    for cpu in range(cpus):
        table = BIG if cpu < cpus - little else LITTLE
        put(f"/cpus/cpu@{cpu}", "capacity-dmips-mhz", KINDS[table][0])
        put(f"/cpus/cpu@{cpu}", "clocks", CLOCK)
        put(f"/cpus/cpu@{cpu}", "operating-points-v2", table)

    return ["-dtb", tree]
