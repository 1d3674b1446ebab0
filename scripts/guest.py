#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""Boot the series in QEMU, and run a command or a shell there."""

import argparse
import functools
import os
import re
import shutil
import subprocess
import sys
import tempfile
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Optional

from vm import costs, devicetree, topology

SCRIPTS = Path(__file__).resolve().parent

MODES = {
    "parallel": ["-accel", "tcg,thread=multi"],
    "counted": ["-accel", "tcg,thread=single", "-icount", "shift=0,sleep=off", "-rtc", "clock=vm"],
    # Counted at 4 ns an instruction, for programs that judge by the clock and spin for long.
    "coarse": ["-accel", "tcg,thread=single", "-icount", "shift=2,sleep=off", "-rtc", "clock=vm"],
    # Counted, in the emulator of scripts/vm/timed. It finds no firmware by itself.
    "timed": ["-accel", "tcg,thread=single,timed={costs}", "-icount", "shift=0,sleep=off",
              "-rtc", "clock=vm", "-L", "/usr/share/qemu", "-L", "/usr/share/seabios"],
}


@dataclass(frozen=True)
class Machine:
    qemu: str
    image: str
    append: str


MACHINES = {
    # All emulated CPUs read one clock, so there is nothing for the kernel to verify.
    "x86_64": Machine("qemu-system-x86_64 -M q35 -cpu Nehalem", "arch/x86/boot/bzImage",
                      "console=ttyS0 tsc=reliable no_timer_check"),
    "arm64": Machine("qemu-system-aarch64 -M virt,gic-version=3,its=off -cpu cortex-a57",
                     "arch/arm64/boot/Image", "console=ttyAMA0"),
}

# The halt driver is an out-of-tree module, and KUnit marks a kernel that has run tests.
HARMLESS_TAINTS = 1 << 12 | 1 << 18
TAINT_WARN = 1 << 9

# The unpatched kernel's own warning on PREEMPT_RT, which tests/move_race.c reproduces.
UPSTREAM_WARNING = re.compile(
    r"^(?:guest: log .*\[ cut here \].*\n)?"
    r".*WARNING: kernel/sched/core\.c:\d+ at affine_move_task\+.*\n"
    r"(?:(?!.*end trace).*\n)*?.* ___migrate_enable\+.*\n(?:.*\n)*?.*\[ end trace .*\n", re.M)


class GuestError(Exception):
    """The guest hung, warned or gave no verdict."""


class BootRace(GuestError):
    """QEMU ran a stale breakpoint while the kernel booted; see docs/testing.md."""


@dataclass(frozen=True)
class Guest:
    topology: str = "4x4"
    mode: str = "counted"
    flavour: str = "guest"
    append: str = ""
    # Programs and files of the host to put in the guest, as NAME, PATH or either=TARGET.
    extras: tuple[str, ...] = ()
    # A kernel to boot instead of the flavour's.
    image: str = ""
    # For the timed mode: a name in costs.PROFILES.
    costs: str = "xeon"
    # The options of a -drive to attach as /dev/vda.
    drive: str = ""
    # Debian's initrd for image. An earlier guest has left all but the job on the drive.
    initrd: str = ""

    @property
    def arch(self) -> str:
        return "arm64" if self.flavour.endswith("arm64") else "x86_64"


def script(name: str, *args: str) -> str:
    """Run one of the shell scripts, which says itself why it fails."""
    done = subprocess.run([str(SCRIPTS / name), *args], stdout=subprocess.PIPE, text=True)
    if done.returncode:
        sys.exit(done.returncode)
    return done.stdout.strip()


@functools.cache
def build(flavour: str) -> Path:
    return Path(script("kbuild/build", flavour))


@functools.cache
def emulator() -> str:
    return script("vm/emulator")


def parallelism() -> int:
    """How many guests to run at a time."""
    return int(os.environ.get("JOBS") or min(len(os.sched_getaffinity(0)), 6))


def tools_for(guest: Guest) -> Path:
    return build("tools" if guest.arch == "x86_64" else f"tools-{guest.arch}")


@functools.cache
def busybox(arch: str) -> Path:
    if arch == "x86_64":
        return Path(shutil.which("busybox") or "busybox")
    return next(Path(script("unpack", "trixie", arch, "busybox-static")).rglob("bin/busybox"))


def validate(guest: Guest) -> None:
    """Raises ValueError, with the reason, if there can be no such guest."""
    cpus = sum(topology.parse(guest.topology).cpus)
    if guest.mode == "timed" and cpus > costs.MAX_CPUS:
        raise ValueError(f"topology '{guest.topology}' has {cpus} CPUs, and the timed mode "
                         f"supports {costs.MAX_CPUS}")
    if topology.parse(guest.topology).little and guest.arch != "arm64":
        raise ValueError(f"topology '{guest.topology}' needs an arm64 kernel, such as energy-arm64")
    if guest.mode == "timed" and guest.arch != "x86_64":
        raise ValueError(f"the timed mode emulates x86-64, not {guest.arch}")


def prepare(*guests: Guest) -> None:
    """Do everything slow that guests share, before any of them starts."""
    for guest in guests:
        validate(guest)
    script("deps", "guest")
    for guest in guests:
        if not guest.image:
            build(guest.flavour)
        tools_for(guest)
        busybox(guest.arch)
        if guest.mode == "timed":
            emulator()


def install(root: Path, source: Path, target: str) -> None:
    """Copy a file or folder into the guest, and the libraries that it needs."""
    path = root / target.lstrip("/")
    path.parent.mkdir(parents=True, exist_ok=True)
    if source.is_dir():
        shutil.copytree(source, path, dirs_exist_ok=True, ignore_dangling_symlinks=True)
        return
    shutil.copy(source, path)
    linked = subprocess.run(["ldd", str(source)], capture_output=True, text=True).stdout
    for library in re.findall(r"(/\S+) \(0x", linked):
        (root / library[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(library, root / library[1:])


def populate(root: Path, guest: Guest) -> None:
    for name in ("dev", "proc", "sys", "tmp", "tests"):
        (root / name).mkdir(parents=True)

    tools = tools_for(guest)
    install(root, SCRIPTS / "vm/init", "init")
    (root / "etc").mkdir()
    (root / "etc/passwd").write_text("root:x:0:0::/tmp:/bin/sh\nnobody:x:65534:65534::/:/bin/sh\n")
    install(root, busybox(guest.arch), "bin/busybox")
    (root / "bin/sh").symlink_to("busybox")
    install(root, tools / "selftests/affinectl", "usr/bin/affinectl")
    for program in (tools / "selftests").iterdir():
        if program.is_file():
            shutil.copy(program, root / "tests")
    install(root, SCRIPTS / "tests/guest", "tests")
    install(root, SCRIPTS.parent / "Documentation/admin-guide/sched-affine.rst", "extra/guide.rst")
    if guest.mode == "counted":
        shutil.copy(build(guest.flavour) / "halt/halt.ko", root)
    if guest.mode == "timed":
        install(root, tools / "timed", "usr/bin")

    for extra in guest.extras:
        source, _, target = extra.partition("=")
        found = source if "/" in source else shutil.which(source)
        if not found or not Path(found).exists():
            raise GuestError(f"'{source}' is not on this machine")
        install(root, Path(found), target or (source if "/" in source else f"usr/bin/{source}"))


def make_initramfs(guest: Guest, job: Optional[str], folder: Path) -> Path:
    root = folder / "root"
    if guest.initrd:
        # initramfs-tools reads this after each of its scripts.
        (root / "conf").mkdir(parents=True)
        (root / "conf/param.conf").write_text("[ ! -d /root/etc ] || cp /job /root/job\n")
    else:
        populate(root, guest)
    if job is not None:
        (root / "job").write_text(job + "\n")

    names = "\n".join(str(path.relative_to(root)) for path in sorted(root.rglob("*")))
    with open(folder / "initramfs", "wb") as archive:
        subprocess.run(["cpio", "--quiet", "-o", "-H", "newc", "-R", "0:0"], cwd=root,
                       input=names.encode(), stdout=archive, check=True)
        if guest.initrd:
            archive.write(Path(guest.initrd).read_bytes())
    return folder / "initramfs"


def qemu_command(guest: Guest, initramfs: Path) -> list[str]:
    machine = MACHINES[guest.arch]
    append = f"{machine.append} quiet panic=-1 oops=panic kunit.enable=0 {guest.append}"
    qemu, *board = machine.qemu.split()
    mode = [word.format(costs=costs.PROFILES[guest.costs].option()) for word in MODES[guest.mode]]
    drive = ["-drive", f"if=virtio,format=raw,{guest.drive}"] if guest.drive else []
    shape = topology.parse(guest.topology)
    command = [emulator() if guest.mode == "timed" else qemu, *board, "-nodefaults", "-no-reboot",
               "-display", "none", *mode, *drive, *shape.qemu_options(),
               "-kernel", guest.image or str(build(guest.flavour) / machine.image),
               "-initrd", str(initramfs), "-append", append]
    if shape.little:
        command += devicetree.big_little(command, sum(shape.cpus), shape.little, initramfs.parent)
    return command


def judge(console: list[str], timed_out: bool) -> int:
    """The job's exit status, if the kernel came through it with a clean log."""
    text = "\n".join(console)
    tail = "\n".join(console[-40:])
    status = re.search(r"guest: status (\d+)$", text, re.M)
    tainted = re.search(r"^guest: tainted (\d+)$", text, re.M)
    if timed_out:
        raise GuestError(f"the guest hung; its last lines were:\n{tail}")
    if "Oops: int3" in text and "guest: start" not in text:
        raise BootRace(f"QEMU tripped over code patching during boot:\n{tail}")
    if not status or not tainted:
        raise GuestError(f"the guest gave no verdict; its last lines were:\n{tail}")

    expected = (SCRIPTS / "vm/log-allowed").read_text().splitlines()
    allowed = re.compile("|".join(line for line in expected if line and line[0] != "#"))
    text, excused = UPSTREAM_WARNING.subn("", text, count=1)
    log = [line for line in re.findall("^guest: log .*", text, re.M) if not allowed.search(line)]
    if log or int(tainted[1]) & ~(HARMLESS_TAINTS | excused * TAINT_WARN):
        raise GuestError(f"the kernel warned (taint {tainted[1]}):\n" + "\n".join(log[:60]))
    return int(status[1])


def run_once(guest: Guest, job: str, on_line: Callable[[str], None], timeout: float) -> int:
    with tempfile.TemporaryDirectory(prefix="sched-affine-") as folder:
        command = qemu_command(guest, make_initramfs(guest, job, Path(folder)))
        qemu = subprocess.Popen([*command, "-serial", "stdio"], stdin=subprocess.DEVNULL,
                                stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        assert qemu.stdout
        alive, timed_out = threading.Event(), threading.Event()

        def watch() -> None:
            while qemu.poll() is None:
                if not alive.wait(timeout):
                    timed_out.set()
                    qemu.kill()
                alive.clear()

        threading.Thread(target=watch, daemon=True).start()
        console: list[str] = []
        started = False
        try:
            for raw in qemu.stdout:
                alive.set()
                line = raw.decode(errors="replace").rstrip("\r\n")
                console.append(line)
                if re.search(r"guest: (start|status \d+)$", line):
                    started = line.endswith("guest: start")
                elif started:
                    on_line(line)
        finally:
            qemu.kill()
            qemu.wait()
            alive.set()
    return judge(console, timed_out.is_set())


def run(guest: Guest, job: str, on_line: Callable[[str], None], timeout: float = 600) -> int:
    """Run a shell script in a new guest, which may be silent for timeout seconds at a time."""
    for _ in range(2 if guest.mode == "parallel" else 0):
        try:
            return run_once(guest, job, on_line, timeout)
        except BootRace:
            print("== QEMU tripped over code patching during boot; booting again", file=sys.stderr)
    return run_once(guest, job, on_line, timeout)


def shell(guest: Guest) -> int:
    with tempfile.TemporaryDirectory(prefix="sched-affine-") as folder:
        command = qemu_command(guest, make_initramfs(guest, None, Path(folder)))
        print(f"== Booting {guest.topology}, {guest.mode}. Ctrl-A X ends QEMU.", file=sys.stderr)
        return subprocess.run([*command, "-serial", "mon:stdio"]).returncode


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-t", "--topology", default="4x4", help=topology.HELP)
    parser.add_argument("-m", "--mode", choices=MODES, default="parallel")
    parser.add_argument("-c", "--costs", choices=costs.PROFILES, default="xeon",
                        help="the timed mode's profile (default: xeon)")
    parser.add_argument("-k", "--kernel", default="guest", help="a flavour of scripts/kbuild/build")
    parser.add_argument("-i", "--image", default="", help="boot this kernel, not the flavour's")
    parser.add_argument("-a", "--append", default="", help="kernel parameters")
    parser.add_argument("-x", "--extra", action="append", default=[], metavar="PROGRAM",
                        help="a program or file of the host to copy into the guest")
    parser.add_argument("--timeout", type=float, default=600, help="seconds of silence allowed")
    parser.add_argument("command", nargs="?", help="a shell command; without one, a prompt")
    args = parser.parse_args()

    guest = Guest(args.topology, args.mode, args.kernel, args.append, tuple(args.extra),
                  args.image, args.costs)
    try:
        prepare(guest)
        if args.command is None:
            return shell(guest)
        return run(guest, args.command, functools.partial(print, flush=True), args.timeout)
    except (GuestError, ValueError) as error:
        print(f"guest: {error}", file=sys.stderr)
        return 1


if __name__ == "__main__":
    sys.exit(main())
