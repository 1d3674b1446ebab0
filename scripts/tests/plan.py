# SPDX-License-Identifier: GPL-2.0
"""Which tests run in which guest. No test should have a reason to skip in its guest."""

import os
import shutil
import subprocess
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Callable, Optional

import programs
from guest import SCRIPTS, Guest, GuestError, build, run, script
from vm.costs import CYCLE_NS, PROFILES


@dataclass(frozen=True)
class Part:
    name: str
    # Without one, the commands run on the host, in tests/host.
    guest: Optional[Guest]
    commands: tuple[str, ...]
    slow: bool = False
    # Builds what else the guest needs in a temporary folder, and returns the guest to boot.
    setup: Optional[Callable[[Guest, Path], Guest]] = None


def with_packages(guest: Guest, folder: Path) -> Guest:
    subprocess.run([str(SCRIPTS / "kbuild/deb"), str(build("guest") / ".config")], check=True,
                   env={**os.environ, "DEB_DIR": str(folder)})
    for name in ("linux-image", "affinectl"):
        subprocess.run(["dpkg-deb", "-x", *folder.glob(f"{name}*.deb"), folder / name], check=True)
    return replace(guest, image=str(next(folder.glob("linux-image/boot/vmlinuz-*"))),
                   extras=(*guest.extras, "bash", f"{folder}/affinectl=/package"))


def with_nested_kernel(guest: Guest, folder: Path) -> Guest:
    image = build("guest") / "arch/x86/boot/bzImage"
    return replace(guest, extras=(*guest.extras, f"{image}=/bzImage"))


def with_debian(guest: Guest, folder: Path) -> Guest:
    drop_ins = Path(script("tree/series", "path")) / "tools/sched/affinectl/systemd"
    boot = "guest.debian systemd.wants=job.service systemd.getty_auto=no"
    return replace(guest, append=f"{guest.append} {boot}",
                   drive=f"snapshot=on,{programs.drive(Path(script('vm/debian-root')))}",
                   extras=(*guest.extras, f"{drop_ins}=/extra/drop-ins"))


def with_debian_kernel(guest: Guest, folder: Path) -> Guest:
    """One boot installs the packages, and the next has the kernel and initrd from its /boot."""
    debs = Path(os.environ.get("DEB_DIR", folder))
    if not any(debs.glob("*.deb")):
        subprocess.run([SCRIPTS / "tests/host/debian-kernel"], check=True,
                       env={**os.environ, "DEB_DIR": str(debs)})

    disk = shutil.copy(script("vm/debian-root"), folder / "disk")
    server = replace(with_debian(guest, folder), drive=programs.drive(disk))
    if run(replace(server, extras=(*server.extras, f"{debs}=/extra/debs")),
           "PATH=$PATH:/sbin dpkg -i /extra/debs/*.deb && sync", print, timeout=1800):
        raise GuestError("dpkg could not install the packages")

    subprocess.run(["/sbin/debugfs", "-R", f"rdump /boot {folder}", disk], check=True)
    return replace(server, append=f"{server.append} root=/dev/vda rw systemd.show_status=no",
                   image=str(*folder.glob("boot/vmlinuz-*")),
                   initrd=str(*folder.glob("boot/initrd.img-*")))


def with_sched_ext(guest: Guest, folder: Path) -> Guest:
    scx = build("scx")
    return replace(guest, extras=(*guest.extras, f"{scx}/build/sbin/bpftool=/usr/bin/bpftool",
                                  f"{scx}/minimal.bpf.o=/minimal.bpf.o"))


def with_promtool(guest: Guest, folder: Path) -> Guest:
    root = script("unpack", "trixie", "amd64", "promtool")
    return replace(guest, extras=(*guest.extras, f"{root}/usr/bin/promtool=/usr/bin/promtool"))


def with_upstream_tests(guest: Guest, folder: Path) -> Guest:
    # A copy of a folder brings no libraries along, but those of hackbench are enough.
    tests = build("upstream-tests") / "tests"
    return replace(guest, extras=(*guest.extras, "hackbench", f"{tests}=/upstream"))


def with_first_selftests(guest: Guest, _folder: Path) -> Guest:
    return replace(guest, extras=(*guest.extras, f"{build('first') / 'selftests'}=/first"))


def with_stock_verdicts(group: str, guest: Guest, folder: Path) -> Guest:
    guest = with_upstream_tests(guest, folder)
    with open(folder / "verdicts", "w") as verdicts:
        run(replace(guest, flavour="stock"), f"upstream.sh {group} --list",
            lambda line: print(line, file=verdicts))
    return replace(guest, extras=(*guest.extras, f"{folder}/verdicts=/stock-verdicts"))


def with_programs(guest: Guest, folder: Path) -> Guest:
    ready = programs.machine(guest.topology, guest.costs)
    return replace(ready, extras=(*ready.extras, *guest.extras))


def with_repository(guest: Guest, folder: Path) -> Guest:
    ready = with_programs(guest, folder)
    parts = ("Makefile", "scripts", "tools/sched")
    return replace(ready, mode=guest.mode, extras=(
        *ready.extras, *(f"{SCRIPTS.parent / part}=/repo/{part}" for part in parts)))


def parallel(topology: str, *extras: str, flavour: str = "guest", append: str = "") -> Guest:
    return Guest(topology, "parallel", flavour, append, extras)


def upstream(group: str, guest: Guest) -> Part:
    return Part(f"upstream-{group}", replace(guest, append=f"{guest.append} sched_affine=all"),
                (f"upstream.sh {group}",), True, partial(with_stock_verdicts, group))


def numa_balancing(mode: int, command: str) -> str:
    return f"echo {mode} >/proc/sys/kernel/numa_balancing && {command}"


def cases(suite: str, pattern: str = ".", but: str = "^$", mode: str = "run") -> str:
    """The cases whose names match pattern, in which a space separates alternatives."""
    return f"cases.sh {mode} {suite} '{'|'.join(pattern.split())}' '{'|'.join(but.split())}'"


off = partial(cases, mode="off")


def proven(suite: str, pattern: str = ".") -> tuple[str, ...]:
    """The cases, and then the proof that they fail without their features."""
    return (cases(suite, pattern), off(suite, pattern))


def on_disk(name: str, command: str, slow: bool = False, topology: str = "4x4") -> Part:
    return Part(name, Guest(topology, extras=("perf", "chrt"), drive=DISK),
                (f"{ON_DISK} && {command}",), slow)


def machine(name: str, topology: str, pattern: str) -> Part:
    return Part(name, Guest(topology), proven("machine_test", pattern), slow=True)


def timed(costs: str, more: str) -> Part:
    profile = PROFILES[costs].option().replace(":", " ")
    return Part(f"timed-{costs}", Guest("2x8/llc=2", "timed", costs=costs),
                (f"timed.sh {profile} {CYCLE_NS} pointer_chase_gives_the_latencies "
                 f"ping_pong_gives_the_latencies independent_jobs_run_side_by_side {more}",),
                True, with_programs)


KUNIT = r"dmesg | sed -n 's/^\[[^]]*\]     \(1\.\.\|ok \|not ok \|#\)/\1/p'"
SUITES = ("abi_test", "place_test", "wake_test", "balance_test", "alloc_test", "memory_test",
          "shape_test", "turn_test", "group_test", "control_test", "neighbour_test")

# The memory cases that do not choose a mode of NUMA balancing themselves.
ANY_MODE = cases("memory_test", but="hinting")

TURNS = ("one_surplus_job_ends_with_the_rest half_as_many_again_end_together "
         "nothing_rotates_without_a_surplus turns_are_counted")
SMT_TURNS = "smt_jobs_take_turns_at_a_whole_core"

# An empty disk, which is gone with the guest, as the working directory and for swap.
DISK = "file.driver=null-co,file.size=2G,file.read-zeroes=on,snapshot=on"
ON_DISK = ("mke2fs -b 4096 -i 1048576 /dev/vda >/dev/null && mount -t ext4 /dev/vda /tmp && cd /tmp"
           " && dd if=/dev/zero of=swap bs=1M count=256 2>/dev/null && chmod 600 swap"
           " && mkswap swap >/dev/null && swapon swap && echo 1 >/proc/sys/vm/drop_caches")

MOVABLE = "memhp_default_state=online_movable"

QEMU = ("qemu-system-x86_64", "/usr/share/seabios", "/usr/share/qemu",
        "/usr/lib/x86_64-linux-gnu/qemu/accel-tcg-x86_64.so")
REDIS = ("redis-check-rdb=/usr/bin/redis-server", "redis-cli")

# The quick parts use counted guests, whose verdicts do not depend on the host's speed.
# The longest come first, so that parts that run side by side end together.
PARTS = [
    Part("torture", Guest("1,2,1/mem=768/dimm=256", "parallel", "debug", MOVABLE, drive=DISK),
         (f"{ON_DISK} && TORTURE_S={os.environ.get('TORTURE_S', 1800)}"
          f" SEED={os.environ.get('SEED', '$RANDOM')} torture.sh", "leaks.sh"), slow=True),
    Part("each-patch", None, ("./each-patch.sh",), slow=True),
    Part("first-posting", Guest(flavour="first"),
         tuple(f"/first/{name}_test" for name in ("abi", "share", "place", "wake", "alloc")),
         slow=True, setup=with_first_selftests),
    Part("configs", None, ("./configs.sh",), slow=True),
    Part("rt-arm64", Guest(flavour="rt-arm64"),
         ("abi_test", "share_test", "place_test", "wake_test", "balance_test", "alloc_test",
          cases("memory_test", but="hinting huge"), cases("shape_test", but="barrier"),
          "turn_test", cases("group_test", but="client tcp collector"), "control_test"),
         slow=True),
    Part("rt-arm64-kcsan", parallel("2x2", flavour="rt-arm64", append="loglevel=1"),
         ("kcsan.sh 200 120",), slow=True),
    Part("rt-arm64-warning", parallel("2x2", flavour="rt-arm64", append="sched_affine=off"),
         ("move_race 500",), slow=True),
    Part("features-off", Guest("4x4/mem=768"),
         tuple(map(off, SUITES)), slow=True),
    upstream("stress", parallel("2x2", "stress-ng", "cyclictest", "perf")),
    upstream("cgroup", Guest("2x2", mode="coarse")),
    upstream("mm", parallel("2x2/mem=1024", append="hugepages=32")),
    upstream("numactl", parallel("2x2", "/bin/bash", "grep", "taskset")),
    # A node has one core here, which two tasks do not fit.
    Part("races", parallel("2x2/smt=2/mem=768", flavour="debug"),
         (cases("race_test", but="returning"), cases("abi_test", but="together_is_inherited"),
          cases("all_test", but="spread"), "cookies.sh", "leaks.sh"), True, with_upstream_tests),
    Part("cookies", Guest("2x2/smt=2/mem=768", flavour="debug"), proven("race_test", "returning"),
         slow=True),
    Part("cpuset-v1", parallel("2x2/mem=768", flavour="debug"), ("cpuset-v1.sh",), slow=True),
    Part("kcsan", parallel("2x2", flavour="kcsan", append="loglevel=1"),
         (f"kcsan.sh 2000 {os.environ.get('TORTURE_S', 1800)}",), slow=True),
    Part("sched_ext", parallel("2x2", flavour="kcsan"), ("sched_ext.sh",), True, with_sched_ext),
    on_disk("smt-server", "all-suites.sh", True, "2x8/smt=2/llc=2/mem=1024"),
    Part("neighbours", Guest(), ("neighbour_test",), slow=True),
    Part("numa-balancing", Guest(), (numa_balancing(0, ANY_MODE), numa_balancing(2, ANY_MODE)),
         slow=True),
    Part("suite", None, ("./suite.sh",), slow=True),
    timed("xeon", "far_memory_is_slower one_node_has_limited_bandwidth"),
    timed("epyc", "far_memory_is_slower one_node_has_limited_bandwidth"),
    timed("flat", "far_memory_is_free bandwidth_is_unlimited"),
    on_disk("segments-off", off("segment_test"), slow=True),
    on_disk("migration-off", off("migrate_test", but="tier"), slow=True),
    Part("tiers", Guest("2,2,0/mem=1024/slow=4"),
         proven("migrate_test", "tier"), slow=True),
    on_disk("mglru", "echo y >/sys/kernel/mm/lru_gen/enabled"
            f" && {cases('migrate_test', 'cache')}"),
    on_disk("segments", "segment_test"),
    on_disk("migration", cases("migrate_test", but="tier")),
    Part("shapes", Guest(), ("shape_test", "turn_test")),
    Part("groups", Guest("4x4/mem=768"), ("group_test",)),
    Part("place", Guest(), ("share_test", "place_test", "wake_test", "balance_test")),
    Part("memory", Guest(), ("alloc_test", "memory_test", "control_test")),
    Part("all", Guest("2x2"), proven("all_test")),
    Part("iowait", Guest("2x2", "parallel", drive=DISK), ("iowait.sh",)),
    Part("all-at-boot", Guest("2x2", append="sched_affine=all"), ("boot-all.sh",)),
    Part("off", None, ("./configs.sh default off",)),
    Part("abi", Guest(append="kunit.enable=1"), (KUNIT, "abi_test", "released_abi_test")),
    Part("tools", Guest("2x2", extras=("perf", "chrt")),
         ("affinectl_test.sh", "released_affinectl_test.sh", "trace_test.sh")),
    Part("report", Guest("2x2"), ("report_test.sh",)),
    Part("near", Guest("2,2,0/nvme=1"), ("near.sh",)),
    Part("promtool", Guest("2x2/mem=768"), ("promtool --version >/dev/null && report_test.sh",),
         True, with_promtool),
    Part("4x2", Guest("4x2"),
         (cases("place_test", "forked_jobs"), cases("isolation_test", "cpuset_moves"),
          cases("segment_test", "ranks_that_fit_get_a_node"),
          cases("hotplug_test", "node_goes_and_comes_back homes_survive_suspend"),
          *proven("hotplug_test", "sleeper_on_an_offline_cpu_moves_with_its_process"))),
    Part("2x4", Guest("2x4/mem=768"),
         (cases("turn_test", "fixed_hogs_strand_no_cpu_and_return"),
          cases("isolation_test", "isolated_partition_is_left_alone no_task_crosses_a_partition"),
          *proven("isolation_test", "one_cpu"),
          cases("turn_test", "light_job crowd_keeps"),
          cases("group_test", "collector_threads_do_not_split_a_process"),
          cases("neighbour_test", "flipping_causes_no_storm light_crowd_drives_nobody_out"))),
    Part("2x2", Guest("2x2"),
         (cases("wake_test", "heavy_hog_hides_no_idle_cpu group_weights_hold_across_nodes"),
          cases("place_test", "exec_avoids"),
          cases("alloc_test", "full_home_spills"),
          cases("memory_test", "one_home_takes_no_hinting_faults")), slow=True),
    Part("full-nodes", Guest("4x2/snc=2/mem=256"),
         (*proven("machine_test", "^full_nodes_"),
          cases("machine_test", "full_node_beats_a_forbidden_one"))),
    Part("scripts", None,
         ("./series.sh", "./rebase.sh", "./mail.sh", "./bench.sh", "./verdicts.sh")),
    Part("one-node", Guest("1x2", append="sched_affine=off"), ("boot-off.sh",)),
    Part("one-node-on", Guest("1x4"), (cases("node_test", but="smt big"),)),
    Part("one-node-of-two", Guest("4,0"),
         (cases("node_test", "turns_are_counted"), "one-node.sh")),
    Part("one-node-smt", Guest("1x8/smt=2"), proven("node_test", f"{TURNS} {SMT_TURNS}")),
    *(Part(f"turns-{shape.replace('/smt=2', '-smt')}", Guest(shape),
           proven("node_test", f"{TURNS} {SMT_TURNS if 'smt' in shape else ''}"), slow=True)
      for shape in ("1x4", "1x8", "1x16", "1x4/smt=2", "1x16/smt=2")),
    # A thread gets to its cache when an idle CPU there balances, which a tickless one seldom does.
    Part("caches", Guest("1x16/llc=4", append="nohz=off"), ("caches.sh",)),
    Part("caches-of-two-nodes", Guest("2x8/llc=2", append="nohz=off"), ("caches.sh",)),
    Part("big-little", Guest("1x4/little=2", flavour="energy-arm64"),
         proven("node_test", "big"), slow=True),
    Part("compare", parallel("1x4/smt=2/mem=1024"), ("compare.sh",), True, with_repository),
    machine("memoryless", "2:0,2,2,2:0", "memoryless_nodes_come_last"),
    machine("scattered", "0:128,2,0:128,0:128,2,0:128,0:128,2", "pools_fill_by_their_size"),
    Part("cpuless", Guest("4,4,0,0,0,0/mem=256"), (cases("machine_test", "cpuless"),), slow=True),
    machine("unequal", "2,6", "pools_fill_by_their_size"),
    machine("clusters", "6x2/snc=3/mem=256", "overflow_stays_near"),
    machine("smt", "2x8/smt=2/llc=2",
            "hogs_get_a_core_each borrowing_takes_a_whole_core last_cache"),
    machine("64-cpus", "8x8/mem=128", "memory_that_the_rss_counter_misses_is_found"),
    Part("isolation", Guest("2x4", append="isolcpus=5-7 nohz_full=5-7"),
         proven("isolation_test", "isolated_cpus_are_left_alone quota_holds_on_a_tickless_cpu"),
         slow=True),
    Part("late-cpus", Guest("4x2", append="maxcpus=4"),
         proven("hotplug_test", "late_cpus_get_their_share"), slow=True),
    Part("memory-offline", Guest("2:768,2:0/dimm=256", flavour="debug", append=MOVABLE),
         (cases("hotplug_test", "home_loses_all_its_memory"),), slow=True),
    Part("stock", parallel("2x2", flavour="stock"),
         ("stock.sh",), slow=True),
    Part("server", parallel("2x2/mem=1024", append="sched_affine=all"), ("server.sh",), True,
         with_debian),
    Part("debian-kernel", parallel("2x2/mem=1024", append="sched_affine=all"),
         ("server.sh packaged_kernel_runs packaged_units_have_homes"
          " container_has_a_home_and_keeps_its_limits",), True, with_debian_kernel),
    Part("systemd", parallel("2x2/mem=1024"), ("systemd.sh",), True, with_debian),
    Part("systemd-stock", parallel("2x2/mem=1024", flavour="stock"), ("systemd.sh",), True,
         with_debian),
    Part("recipes", parallel("2x2/mem=2048", *QEMU, *REDIS, "perf"), ("recipes.sh",), True,
         with_nested_kernel),
    Part("postgres", Guest("4x4", "timed"), ("postgres.sh",), True,
         with_programs),
    Part("packages", parallel("2x2"), ("packages.sh",), True, with_packages),
    Part("docs", None, ("./docs.sh",), slow=True),
]
