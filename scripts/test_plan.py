# SPDX-License-Identifier: GPL-2.0
"""Which tests run in which guest. No test should have a reason to skip in its guest."""

import os
import subprocess
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Callable, Optional

from guest import SCRIPTS, Guest, build, script


@dataclass(frozen=True)
class Part:
    name: str
    guest: Guest
    commands: tuple[str, ...]
    slow: bool = False
    # Builds what else the guest needs in a temporary folder, and returns the guest to boot.
    setup: Optional[Callable[[Guest, Path], Guest]] = None


def with_packages(guest: Guest, folder: Path) -> Guest:
    subprocess.run([str(SCRIPTS / "deb"), str(build("guest") / ".config")], check=True,
                   env={**os.environ, "DEB_DIR": str(folder)})
    for name in ("linux-image", "affinectl"):
        subprocess.run(["dpkg-deb", "-x", *folder.glob(f"{name}*.deb"), folder / name], check=True)
    return replace(guest, image=str(next(folder.glob("linux-image/boot/vmlinuz-*"))),
                   extras=(*guest.extras, "bash", f"{folder}/affinectl=/package"))


def with_nested_kernel(guest: Guest, folder: Path) -> Guest:
    image = build("guest") / "arch/x86/boot/bzImage"
    return replace(guest, extras=(*guest.extras, f"{image}=/bzImage"))


def with_systemd(guest: Guest, folder: Path) -> Guest:
    drop_ins = Path(script("series", "path")) / "tools/sched/affinectl/systemd"
    # Newer versions start each service through a helper.
    helper = ["/usr/lib/systemd/systemd-executor"]
    return replace(guest, extras=(*guest.extras, "/lib/systemd/systemd", "systemctl",
                                  "/etc/os-release", *filter(os.path.exists, helper),
                                  f"{drop_ins}=/drop-ins"))


def parallel(topology: str, *extras: str, flavour: str = "guest", append: str = "") -> Guest:
    return Guest(topology, "parallel", flavour, append, (f"{SCRIPTS}/tests=/tests", *extras))


def numa_balancing(mode: int, command: str) -> str:
    return f"echo {mode} >/proc/sys/kernel/numa_balancing && {command}"


def machine(name: str, topology: str, cases: str, append: str = "") -> Part:
    """The cases, and then the proof that they fail without their features."""
    return Part(name, Guest(topology, append=append),
                (f"machine_test {cases}", f"machine_test --feature-off {cases}"), slow=True)


KUNIT = r"dmesg | sed -n 's/^\[[^]]*\]     \(1\.\.\|ok \|not ok \|#\)/\1/p'"
SUITES = ("abi_test", "share_test", "place_test", "balance_test", "alloc_test", "memory_test",
          "shape_test", "turn_test", "control_test")

# The memory cases that do not choose a mode of NUMA balancing themselves.
ANY_MODE = "memory_test $(memory_test --list | grep -v hinting)"

QEMU = ("qemu-system-x86_64", "/usr/share/seabios", "/usr/share/qemu",
        "/usr/lib/x86_64-linux-gnu/qemu/accel-tcg-x86_64.so")
REDIS = ("redis-check-rdb=/usr/bin/redis-server", "redis-cli")

# The longest come first, so that guests that run side by side end together.
PARTS = [
    Part("torture", parallel("4x2", flavour="debug"),
         (f"TORTURE_NO_PATCHING=1 TORTURE_S={os.environ.get('TORTURE_S', 300)} torture_test",
          "abi_test"), slow=True),
    Part("torture-counted", Guest("2x2", flavour="debug"), ("TORTURE_S=20 torture_test",),
         slow=True),
    Part("features-off", Guest(), tuple(f"{suite} --feature-off" for suite in SUITES
                                        if suite != "share_test"), slow=True),
    Part("no-numa-balancing", Guest(flavour="debug"), ("alloc_test", ANY_MODE), slow=True),
    Part("numa-balancing", Guest(), (numa_balancing(0, ANY_MODE), numa_balancing(2, ANY_MODE)),
         slow=True),
    Part("shapes", Guest(), ("shape_test", "turn_test")),
    Part("place", Guest(), ("share_test", "place_test", "balance_test")),
    Part("memory", Guest(), ("alloc_test", "memory_test", "control_test")),
    Part("abi", parallel("4x4", append="kunit.enable=1"), (KUNIT, "abi_test")),
    Part("tools", parallel("2x2", "perf", "chrt"),
         ("affinectl_test.sh", "trace_test.sh")),
    Part("hotplug", Guest("4x2"),
         ("machine_test cpuset_moves_take_the_home_along node_goes_and_comes_back",)),
    Part("one-node", parallel("1x2", append="sched_affine=off"), ("boot-off.sh",)),
    Part("one-node-on", Guest("1x4"), ("machine_test one_node_behaves_as_normal",)),
    machine("memoryless", "2:0,2,2,2:0", "memoryless_nodes_come_last"),
    machine("scattered", "0:128,2,0:128,0:128,2,0:128,0:128,2",
            "cpuless_node_is_never_a_home pools_fill_by_their_size"),
    machine("unequal", "2,6", "pools_fill_by_their_size"),
    machine("clusters", "6x2/snc=3/mem=256", "overflow_stays_near"),
    machine("smt", "2x8/smt=2/llc=2", "hogs_get_a_core_each"),
    machine("isolation", "2x4", "isolated_cpus_are_left_alone", "isolcpus=5-7 nohz_full=5-7"),
    Part("stock", parallel("2x2", flavour="stock"),
         ("stock.sh", "abi_test --feature-off", "share_test --feature-off"), slow=True),
    Part("systemd", parallel("2x2"), ("systemd.sh",), True, with_systemd),
    Part("systemd-stock", parallel("2x2", flavour="stock"), ("systemd.sh",), True, with_systemd),
    Part("recipes", parallel("2x2/mem=2048", *QEMU, *REDIS), ("recipes.sh",), True,
         with_nested_kernel),
    Part("packages", parallel("2x2"), ("packages.sh",), True, with_packages),
]
