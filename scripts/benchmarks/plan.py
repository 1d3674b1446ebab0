# SPDX-License-Identifier: GPL-2.0
"""What is measured, on which machines, and what it has to reach."""

from dataclasses import replace
from typing import Iterator, Optional

from benchmarks.case import Case, Target, within
from vm.costs import PROFILES
from vm.topology import parse

REAL = "time_s local_pct idle_pct pages_moved"

# Each row's title, and the metrics that its table shows.
ROWS = {
    "xz": ("xz", f"{REAL} spread"),
    "make": ("make -j with gcc", REAL),
    "scripts": ("Shell scripts", REAL),
    "hackbench": ("hackbench", REAL),
    "postgres": ("PostgreSQL with pgbench -S", REAL),
    "memfd": ("memhog on a memfd", REAL),
    "redis": ("Redis", REAL),
    "openmp": ("OpenMP: par2", REAL),
    "mpi": ("MPI: PT-Scotch", REAL),
    "mix": ("Redis beside xz", f"{REAL} p99_ms"),
    "overhead": ("Overhead, in instructions", "time_s"),
    "scaling": ("Scaling", "time_s lost_pct"),
    "sampling": ("The residency sample", "lost_pct mmap_lock_us"),
    "copying": ("Migration without a rate limit, beside migrate_pages(2)", "time_s mib_per_s"),
    "top": ("A refresh of affinectl top, in instructions", "time_s vs_top first_vs_top"),
    "hogs": ("A modelled build beside nice 19 hogs", "time_s hog_cpu_s"),
    "frames": ("A modelled frame loop", "frames_per_s p99_wakeup_us"),
    "turns": ("Modelled equal jobs on one node", "time_s spread vs_ideal"),
    "desktop": ("A modelled display loop on one node: 10 ms a frame at 60 Hz", "missed_pct"),
    "2002": ("The 2002 variants", "time_s"),
}

CPUS = {"4x4": 16, "2x8": 16, "1x8": 8, "1x16/llc=4": 16, "2x8/llc=2": 16, "8x8": 64}

# The machines of the real suite, and the profile of each unless another is asked for.
MACHINES = {"4x4": "xeon", "2x8": "xeon", "1x8": "xeon", "1x16/llc=4": "epyc", "2x8/llc=2": "epyc"}

# The whole suite also runs these machines under the other profiles.
ALL_PROFILES = ("4x4", "2x8")

# A machine of one node and one cache runs only these rows.
CPU_BOUND = ("xz", "make", "openmp")

# Machines of one node have nothing for some contenders to change.
ONE_NODE = {"1x8": ("fair-off", "pinned"), "1x16/llc=4": ("fair-off",)}


def real(row: str, name: str, command: str, *targets: Target, headline: bool = False) -> Case:
    """command is a case of suite/run-case."""
    return Case(row, name, command, 5, (*within(1.03), *within(1.05, ("fair", "pinned")), *targets),
                ("affine", "fair", "fair-off", "pinned"), headline)


def real_cases(n: int) -> Iterator[Case]:
    yield real("xz", "N+1 jobs", f"xz {n + 1} 128", *within(0.85), Target("spread", "<=", 1.05),
               headline=True)
    yield real("xz", "2N jobs", f"xz {2 * n} 64")
    yield real("make", "N files", f"make {n}")
    for name, users, rounds in (("1 user", 1, 4), ("4 users", 4, 3), ("N users", n, 2)):
        yield real("scripts", name, f"scripts {users} {rounds}", headline=users == n)
    for way, option in (("sockets", ""), ("pipes", " --pipe")):
        yield real("hackbench", f"4 groups of 40, {way}",
                   f"hackbench 4 --groups 1 --fds 20 --loops 40{option}", headline=way == "sockets")
        yield real("hackbench", f"4 groups of 4, {way}",
                   f"hackbench 4 --groups 1 --fds 2 --loops 8000{option}", headline=way == "pipes")
    yield replace(real("hackbench", "4 groups of 40, one parent",
                       "hackbench 1 --groups 4 --fds 20 --loops 40"),
                  targets=within(1.03), contenders=("affine", "fair", "fair-off"))
    for way, label in (("tcp", "TCP"), ("unix", "Unix socket")):
        yield real("postgres", f"4 clients, {label}", f"postgres {way} 4 200")
        yield real("postgres", f"N clients, {label}", f"postgres {way} {n} 150",
                   headline=way == "tcp")
    yield real("postgres", "2 instances of 4 clients", "postgres unix 4 200 2")
    yield real("memfd", "its pool is crowded", "memfd 8 40")
    yield real("redis", "4 servers", "redis 2000", headline=True)
    yield real("openmp", "1 wide job", "openmp 1 96")
    yield real("openmp", "4 narrow jobs", "openmp 4 24", headline=True)
    yield real("mpi", "4 jobs", "mpi 60")
    # The jobs must outlast the client, which spends its first 0.2 s of CPU time on starting.
    yield real("mix", "N batch jobs", "mix 1000 320", Target("p99_ms", "<=", 1, ("fair",)))


def neighbour_cases(n: int) -> Iterator[Case]:
    build = f"workload build mib=0 seed=$RUN steps={n * 16}"
    for name, normal in (("hogs in the same class", 0), ("normal hogs", 1)):
        yield Case("hogs", name, f"{build} hogs=1 hog_nice=19 normal_hogs={normal}", 4,
                   within(1.05))
    for hogs in (0, 1, 5):
        yield Case("frames", f"{hogs} hogs a CPU", f"workload frames work_ms=3000 hogs={hogs}",
                   0.5 + hogs, (Target("frames_per_s", ">=", 0.97, ("fair",)),
                                Target("p99_wakeup_us", "<=", 1.1, ("fair",))))


def one_node_cases() -> Iterator[Case]:
    for topology in ("1x4", "1x8", "1x16", "1x4/smt=2", "1x8/smt=2", "1x16/smt=2"):
        n = sum(parse(topology).cpus)
        sizes = {"N+1 jobs": n + 1, "3N/2 jobs": n * 3 // 2}
        if "smt" in topology:
            sizes["one job more than cores"] = n // 2 + 1
        for name, jobs in sizes.items():
            yield Case("turns", name, f"workload numa_test mib=0 work_ms=1000 jobs={jobs}", 0.5,
                       (Target("spread", "<=", 1.04), Target("vs_ideal", "<=", 1.04)),
                       ("affine", "fair-patched"), topology=topology)

    for name, knobs in (("a build", "build=1"), ("nice 19 hogs", "hogs=1 hog_nice=19"),
                        ("both", "build=1 hogs=1 hog_nice=19")):
        yield Case("desktop", f"beside {name}",
                   f"workload frames frame_ms=10 work_ms=20000 seed=$RUN {knobs}", 5,
                   (Target("missed_pct", "<=", 0, ("fair-patched",), added=True),),
                   ("affine", "fair-patched"), topology="1x4")


def overhead_cases() -> Iterator[Case]:
    unused = Target("time_s", "<=", 1.005, ("fair",), "fair-patched")
    pipe = "perf bench sched pipe"
    for name, command, limit in ((pipe, f"timed {pipe} -l 20000", 1.02),
                                 ("the same on one CPU", f"timed taskset 2 {pipe} -l 20000", 1.02),
                                 ("fork and exec", "workload spawn steps=300", 1.05)):
        yield Case("overhead", name, command, 1.5, (*within(limit), unused),
                   ("affine", "fair", "fair-patched"))
        yield Case("overhead", name, command, 1.5, within(1.005, ("switched-off",)),
                   ("affine", "switched-off"), topology="1x4")

    for topology in ("4x4", "8x8"):
        cost = CPUS[topology] / 16
        for times in (1, 10):
            groups = CPUS[topology] // 8 * times
            yield Case("scaling", f"128,000 messages, {times} tasks a CPU",
                       f"workload hackbench jobs={groups} steps={8000 // groups}", 2 * cost,
                       within(1.05), topology=topology)
            yield Case("scaling", f"{times} hogs a CPU",
                       f"workload overhead work_ms=400 hogs={times}", 3 * cost,
                       (Target("lost_pct", "<=", 1.05, ("fair",)),) if times == 10 else (),
                       ("affine", "fair", "fair-patched"), topology=topology)

    for name, knobs in (("64 MiB", "mib=64"), ("640 MiB", "mib=640"),
                        ("64 MiB and a sparse 1 TiB", "mib=64 sparse=1")):
        yield Case("sampling", name, f"workload overhead work_ms=600 {knobs}", 5,
                   (Target("lost_pct", "<=", 0.5, ("no-following",), added=True),),
                   ("affine", "no-following"))

    for name, knobs in (("64 MiB", "mib=64"), ("640 MiB", "mib=640"),
                        ("640 MiB in huge pages", "mib=640 huge=1")):
        yield Case("copying", name, f"workload migrate {knobs}", 5,
                   (Target("mib_per_s", ">=", 0.7, ("fair-patched",), "unlimited"),),
                   ("unlimited", "fair-patched"))

    yield Case("top", "10,000 sleeping processes", "/bench-top", 100, (Target("vs_top", "<=", 2),),
               ("affine",))


def variant_cases() -> Iterator[Case]:
    numa = "workload numa_test mib=4 seed=$RUN"
    sdet = "workload sdet mib=0 seed=$RUN steps=20"
    build = "workload build mib=0 seed=$RUN steps=150 jobs=24"
    for name, command, cost in (("hackbench, 16 groups", "workload hackbench jobs=16 steps=250", 1),
                                ("numa_test 16, bursts", f"{numa} work_ms=2000 bursts=3", 1.5),
                                ("numa_test 20", f"{numa} work_ms=2000 jobs=20", 1.5),
                                ("SDET-like 1", f"{sdet} jobs=1", 0.3), ("SDET-like 16", sdet, 2.5),
                                ("build -j24", build, 2)):
        yield Case("2002", name, command, cost, (), ("fair-off", "B", "C", "D", "E", "affine"))


def without(case: Case, *contenders: str) -> Case:
    return replace(case, contenders=tuple(who for who in case.contenders if who not in contenders),
                   targets=tuple(target for target in case.targets
                                 if not {target.who, *target.rivals} & set(contenders)))


def with_all(case: Case) -> Case:
    """kernel.sched_affine_all has the targets of the policy."""
    return replace(case, contenders=(case.contenders[0], "all", *case.contenders[1:]),
                   targets=(*case.targets, *(replace(t, who="all") for t in case.targets)))


def on_machine(case: Case, topology: str, costs: str) -> Case:
    """Another profile than the machine's own has fewer contenders. Under flat, place is free."""
    case = replace(without(case, *ONE_NODE.get(topology, ())), topology=topology, costs=costs,
                   headline=case.headline and topology == "4x4")
    if costs != MACHINES[topology]:
        return without(case, "fair-off", *(("pinned",) if costs == "flat" else ()))
    return with_all(case) if topology == "4x4" else case


def all_cases() -> Iterator[Case]:
    for topology in MACHINES:
        for costs in PROFILES:
            yield from (on_machine(case, topology, costs) for case in real_cases(CPUS[topology])
                        if case.row in CPU_BOUND or topology != "1x8")
    yield from overhead_cases()
    yield from neighbour_cases(CPUS["4x4"])
    yield from one_node_cases()
    yield from variant_cases()


def select(pattern: Optional[str], full: bool, costs: Optional[str] = None) -> list[Case]:
    whole = full and not pattern and not costs
    cases = [case for case in all_cases()
             if not case.costs or case.costs == (costs or MACHINES[case.topology])
             or (whole and case.topology in ALL_PROFILES)]
    if pattern:
        return [case for case in cases if pattern in case.key]
    if full:
        return cases
    return [without(case, "all", "fair-off") for case in cases if case.headline]
