# SPDX-License-Identifier: GPL-2.0
"""What is measured, against whom, and what it has to reach."""

from dataclasses import dataclass, replace
from typing import Iterator, Optional


@dataclass(frozen=True)
class Contender:
    flavour: str = "guest"
    affine: bool = True
    numa_balancing: int = 1
    knobs: str = ""
    # kernel.sched_affine_* settings
    sysctls: str = ""


VARIANT_B = "placement=1 attract=0 alloc_home=0 balance_interval_ms=0 follow_memory=0 " \
            "migrate_rate_mb_per_s=0 rotate_lag_ms=0"
VARIANT_C = VARIANT_B + " steal_delay_ms=20"
VARIANT_D = VARIANT_C + " attract=1 alloc_home=1"

CONTENDERS = {
    "affine": Contender(),
    "fair": Contender("stock", False),
    "fair-off": Contender("stock", False, 0),
    "bound": Contender("stock", False, 0, "bind=1"),
    "fair-patched": Contender(affine=False),
    "B": Contender(numa_balancing=0, sysctls=VARIANT_B),
    "C": Contender(numa_balancing=0, sysctls=VARIANT_C),
    "D": Contender(numa_balancing=0, sysctls=VARIANT_D),
    "E": Contender(numa_balancing=0, sysctls=VARIANT_D + " follow_memory=1"),
    **{f"no-{name}": Contender(sysctls=f"{knob}=0") for name, knob in {
        "placement": "placement", "attraction": "attract", "alloc": "alloc_home",
        "balancer": "balance_interval_ms", "following": "follow_memory",
        "migration": "migrate_rate_mb_per_s", "rotation": "rotate_lag_ms"}.items()},
}

TWO = ("affine", "fair")
FOUR = (*TWO, "fair-off", "bound")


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
    contenders: tuple[str, ...] = TWO
    headline: bool = False
    mode: str = "counted"
    topology: str = "4x4"

    @property
    def key(self) -> str:
        return f"{self.row}/{self.topology}/{self.name}"


# Each row's title, and the metrics that its table shows. The first is also plotted.
ROWS = {
    "fit": ("Jobs that fit", "time_s local_pct"),
    "surplus": ("Surplus jobs", "vs_ideal spread local_pct pages_moved moves_per_s"),
    "sdet": ("SDET-like scripts", "time_s local_pct"),
    "hackbench": ("hackbench", "time_s same_node_pct"),
    "build": ("A modelled build", "time_s local_pct"),
    "realbuild": ("A real build", "local_pct"),
    "hogs": ("The build beside nice 19 hogs", "time_s hog_cpu_s"),
    "frames": ("A frame loop", "frames_per_s p99_wakeup_us"),
    "barrier": ("Threads on a barrier", "time_s local_pct wasted_pct"),
    "overhead": ("Overhead", "time_s"),
    "scaling": ("Scaling", "time_s lost_pct"),
    "sampling": ("The residency sample", "lost_pct mmap_lock_us"),
    "2002": ("The 2002 variants", "time_s"),
    "parts": ("What each mechanism is worth", "time_s local_pct"),
}

CPUS = {"4x4": 16, "2x16": 32, "8x8": 64}


def within(factor: float, rivals: tuple[str, ...] = ("fair",)) -> tuple[Target, ...]:
    return (Target("time_s", "<=", factor, rivals),)


def numa_cases(n: int) -> Iterator[Case]:
    numa = "workload numa_test mib=4 seed=$RUN"
    for name, knobs in (("N/2 jobs", f"jobs={n // 2}"), ("N jobs", ""), ("N, bursts", "bursts=4")):
        yield Case("fit", name, f"{numa} {knobs}", 1.5, within(1.01, FOUR[1:]), FOUR,
                   headline=name == "N jobs")

    pages = Target("pages_moved", "<=", 1, ("fair",))
    targets = (Target("vs_ideal", "<=", 1.05), Target("spread", "<=", 1.05),
               Target("local_pct", ">=", 90), pages)
    for name, jobs, ms, cost in (("N+1", n + 1, 3000, 1.7), ("N+3", n + 3, 3000, 2),
                                 ("1.25N", n * 5 // 4, 3000, 2.3), ("2N", 2 * n, 2000, 4.5),
                                 ("4N", 4 * n, 1000, 6)):
        command = f"{numa} jobs={jobs} work_ms={ms}"
        yield Case("surplus", name, command, cost, targets, FOUR, name in ("N+1", "1.25N"))
        yield Case("surplus", f"{name}, staggered", f"{command} stagger_ms={1000 // jobs}", cost,
                   targets, FOUR)

    mixed = f"{numa} jobs={2 * n} work_ms=2000"
    yield Case("surplus", "2N, mixed lengths", f"{mixed} mixed_length=1", 4,
               (Target("vs_ideal", "<=", 1.04), Target("local_pct", ">=", 97), pages), FOUR)
    yield Case("surplus", "2N, mixed nice", f"{mixed} mixed_nice=1", 4,
               (Target("spread", "<=", 1, ("fair",)),), FOUR)


def sdet_cases(n: int) -> Iterator[Case]:
    sdet = "workload sdet mib=0 seed=$RUN"
    for users, steps, cost in ((1, 40, 0.5), (4, 40, 1), (16, 40, 4), (32, 20, 5), (128, 6, 7)):
        wins = n == 16 and users <= 32
        yield Case("sdet", f"{users} users", f"{sdet} jobs={users} steps={steps}", cost,
                   (*within(0.92), Target("local_pct", ">=", 88)) if wins else within(1), FOUR,
                   headline=users == 16)
    if n == 16:
        yield Case("sdet", "16 users, remote cost 1.0", f"{sdet} remote_pct=100", 5, within(1.02))
        yield Case("sdet", "16 users, remote cost 1.6", f"{sdet} remote_pct=160", 5, within(1))


def other_cases(n: int) -> Iterator[Case]:
    for kind, threads, flag in (("processes", 0, "-P"), ("threads", 1, "-T")):
        for groups in (1, 4, 16):
            talk = n == 16 and groups == 4
            steps = 20000 if talk else 4000 // groups
            yield Case("hackbench", f"{groups} groups of 8, {kind}",
                       f"workload hackbench jobs={groups} threads={threads} steps={steps}",
                       16 if talk else 1,
                       within(1.05) + ((Target("same_node_pct", ">=", 90),) if talk else ()))
        for groups in (1, 8):
            yield Case("hackbench", f"Debian's, {groups} groups of 40, {kind}",
                       f"timed hackbench {flag} -g {groups} -l {160 // groups}", 1, within(1.05))

    build = f"workload build mib=0 seed=$RUN steps={n * 16}"
    for name, jobs in (("1", n), ("1.5", n * 3 // 2), ("4", n * 4)):
        yield Case("build", f"{name} jobs a CPU", f"{build} jobs={jobs}", 3, within(1.02),
                   headline=jobs == n)
    for name, normal in (("hogs in the same class", 0), ("normal hogs", 1)):
        yield Case("hogs", name, f"{build} hogs=1 hog_nice=19 normal_hogs={normal}", 4,
                   within(1.05))
    for hogs in (0, 1, 5):
        yield Case("frames", f"{hogs} hogs a CPU", f"workload frames work_ms=3000 hogs={hogs}",
                   0.5 + hogs, (Target("frames_per_s", ">=", 0.97, ("fair",)),
                                Target("p99_wakeup_us", "<=", 1.1, ("fair",))))
    for name, jobs in (("N threads", n), ("N+1 threads", n + 1)):
        yield Case("barrier", name, f"workload barrier mib=2 jobs={jobs}", 1.5,
                   (*within(1), Target("wasted_pct", "<=", 1)), headline=jobs == n)


def overhead_cases() -> Iterator[Case]:
    targets = (*within(1.05), Target("time_s", "<=", 1.005, ("fair",), "fair-patched"))
    for name, command in (("perf bench sched pipe", "timed perf bench sched pipe -l 20000"),
                          ("the same on one CPU", "timed taskset 2 perf bench sched pipe -l 20000"),
                          ("fork and exec", "workload spawn steps=300")):
        yield Case("overhead", name, command, 1.5, targets, (*TWO, "fair-patched"), True)

    for topology in ("4x4", "8x8"):
        cost = CPUS[topology] / 16
        for times in (1, 10):
            groups = CPUS[topology] // 8 * times
            yield Case("scaling", f"128,000 messages, {times} tasks a CPU",
                       f"workload hackbench jobs={groups} steps={8000 // groups}", 2 * cost,
                       within(1.05), topology=topology)
            yield Case("scaling", f"{times} hogs a CPU",
                       f"workload overhead work_ms=400 hogs={times}", 3 * cost, topology=topology)

    for name, knobs in (("64 MiB", "mib=64"), ("640 MiB", "mib=640"),
                        ("64 MiB and a sparse 1 TiB", "mib=64 sparse=1")):
        yield Case("sampling", name, f"workload overhead work_ms=600 {knobs}", 5,
                   (Target("lost_pct", "<=", 0.5, ("no-following",), added=True),),
                   ("affine", "no-following"))


def comparison_cases() -> Iterator[Case]:
    numa = "workload numa_test mib=4 seed=$RUN"
    sdet = "workload sdet mib=0 seed=$RUN steps=20"
    build = "workload build mib=0 seed=$RUN steps=150 jobs=24"
    for name, command, cost in (("hackbench, 16 groups", "workload hackbench jobs=16 steps=250", 1),
                                ("numa_test 16, bursts", f"{numa} work_ms=2000 bursts=3", 1.5),
                                ("numa_test 20", f"{numa} work_ms=2000 jobs=20", 1.5),
                                ("SDET-like 1", f"{sdet} jobs=1", 0.3), ("SDET-like 16", sdet, 2.5),
                                ("build -j24", build, 2)):
        yield Case("2002", name, command, cost, (), ("fair-off", "B", "C", "D", "E", "affine"))

    for name, command, without in (
            ("numa_test 17", f"{numa} jobs=17", ("placement", "rotation")),
            ("SDET-like 16", sdet, ("attraction",)),
            ("numa_test 16, bursts", f"{numa} bursts=4", ("attraction",)),
            ("numa_test 16, started on one node", f"{numa} crowd=1", ("balancer", "migration")),
            ("numa_test 4, memory moved away", f"{numa} jobs=4 displace=1", ("following",)),
            ("build -j24", build, ("alloc",))):
        yield Case("parts", name, command, 2, (), ("affine", *(f"no-{part}" for part in without)))


def all_cases() -> Iterator[Case]:
    for topology in ("4x4", "2x16"):
        n = CPUS[topology]
        for case in (*numa_cases(n), *sdet_cases(n), *other_cases(n)):
            yield replace(case, topology=topology, cost=case.cost * n / 16)
    yield from overhead_cases()
    yield from comparison_cases()
    yield Case("realbuild", "make -j24", "real_build 24", 30, mode="parallel")


def select(pattern: Optional[str], full: bool) -> list[Case]:
    if pattern:
        return [case for case in all_cases() if pattern in case.key]
    return [case for case in all_cases() if full or case.headline]
