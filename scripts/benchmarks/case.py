# SPDX-License-Identifier: GPL-2.0
"""What a benchmark case consists of: its command, its contenders and its targets."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Contender:
    flavour: str = "guest"
    affine: bool = True
    numa_balancing: int = 1
    # kernel.sched_affine_* settings
    sysctls: str = ""
    pinned: bool = False

    @property
    def needs_policy(self) -> bool:
        return self.affine and "all=1" not in self.sysctls.split()


VARIANT_B = "placement=1 attract=0 alloc_home=0 balance_interval_ms=0 follow_memory=0 " \
            "migrate_rate_mb_per_s=0 rotate_lag_ms=0"
VARIANT_C = VARIANT_B + " steal_delay_ms=20"
VARIANT_D = VARIANT_C + " attract=1 alloc_home=1"

CONTENDERS = {
    "affine": Contender(),
    "all": Contender(sysctls="all=1"),
    "fair": Contender("stock", False),
    "fair-off": Contender("stock", False, 0),
    "pinned": Contender("stock", False, 0, pinned=True),
    "fair-patched": Contender(affine=False),
    "switched-off": Contender(affine=False, sysctls="enabled=0"),
    "B": Contender(numa_balancing=0, sysctls=VARIANT_B),
    "C": Contender(numa_balancing=0, sysctls=VARIANT_C),
    "D": Contender(numa_balancing=0, sysctls=VARIANT_D),
    "E": Contender(numa_balancing=0, sysctls=VARIANT_D + " follow_memory=1"),
    "unlimited": Contender(sysctls="migrate_rate_mb_per_s=65536"),
    "no-following": Contender(sysctls="follow_memory=0"),
}


@dataclass(frozen=True)
class Target:
    """The median of metric is at most, or at least, limit; times or plus the best rival's."""
    metric: str
    op: str
    limit: float
    rivals: tuple[str, ...] = ()
    who: str = "affine"
    added: bool = False


@dataclass(frozen=True)
class Case:
    row: str
    name: str
    command: str
    # Roughly how many seconds a run takes the host, to share the work out.
    cost: float
    targets: tuple[Target, ...] = ()
    # A case with fewer contenders is still the same case.
    contenders: tuple[str, ...] = field(default=("affine", "fair"), compare=False)
    headline: bool = False
    topology: str = "4x4"
    # A case of the real suite has a cost profile and runs in timed mode; the others are counted.
    costs: str = ""

    @property
    def machine(self) -> str:
        return f"{self.topology}/{self.costs}" if self.costs else self.topology

    @property
    def key(self) -> str:
        return f"{self.row}/{self.machine}/{self.name}"

    def flavour(self, contender: str) -> str:
        """The contenders of the real suite take turns in one boot, so they share a kernel."""
        return "guest" if self.costs else CONTENDERS[contender].flavour


@dataclass(frozen=True)
class Run:
    case: Case
    contender: str
    number: int


Metrics = dict[str, float]


def within(factor: float, rivals: tuple[str, ...] = ("fair",)) -> tuple[Target, ...]:
    return (Target("time_s", "<=", factor, rivals),)
