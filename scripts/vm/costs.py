# SPDX-License-Identifier: GPL-2.0
"""The cost profiles of the timed mode. docs/timed.md has their sources."""

from dataclasses import astuple, dataclass

# These are fixed in the emulator.
MAX_CPUS = 16
CYCLE_NS = 16


@dataclass(frozen=True)
class Profile:
    """The cycles that a miss takes, by where it is served from, in the emulator's order."""
    l3: int
    peer: int
    other_l3: int
    local_ram: int
    other_node: int
    remote_ram: int
    # Lines in 1,000 cycles that a node's RAM delivers for each of its CPUs, or 0 for any number.
    bandwidth: int

    def option(self) -> str:
        return ":".join(map(str, astuple(self)))


PROFILES = {
    "xeon": Profile(l3=17, peer=51, other_l3=51, local_ram=96, other_node=108, remote_ram=187,
                    bandwidth=20),
    "epyc": Profile(l3=10, peer=23, other_l3=100, local_ram=107, other_node=195, remote_ram=200,
                    bandwidth=20),
    "flat": Profile(l3=17, peer=51, other_l3=51, local_ram=96, other_node=51, remote_ram=96,
                    bandwidth=0),
}
