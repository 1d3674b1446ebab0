# SPDX-License-Identifier: GPL-2.0
"""Which tests run in which guest. No test should have a reason to skip in its guest."""

from dataclasses import dataclass

from guest import Guest


@dataclass(frozen=True)
class Part:
    name: str
    guest: Guest
    commands: tuple[str, ...]
    slow: bool = False


KUNIT = r"dmesg | sed -n 's/^\[[^]]*\]     \(1\.\.\|ok \|not ok \|#\)/\1/p'"

# The longest come first, so that guests that run side by side end together.
PARTS = [
    Part("memory", Guest(), ("alloc_test", "memory_test")),
    Part("place", Guest(), ("share_test", "place_test", "balance_test")),
    Part("shapes", Guest(), ("shape_test", "turn_test")),
    Part("abi", Guest(mode="parallel", append="kunit.enable=1"), (KUNIT, "abi_test")),
]
