#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""Boot a timed guest that has Debian's programs on a disk, and run a command or a shell there."""

import argparse
import functools
import hashlib
import shlex
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import guest
from vm import costs, topology

SUITE = guest.SCRIPTS / "suite"

PACKAGES = ("bash dash coreutils diffutils findutils grep sed mawk tar util-linux libc-bin numactl "
            "xz-utils make gcc libc6-dev zlib1g-dev rt-tests postgresql-15 redis-server par2 "
            "openmpi-bin ptscotch scotch").split()


def bare(shape: str, profile: str) -> guest.Guest:
    # QEMU translates code again for each address that it is mapped at.
    return guest.Guest(shape, "timed", append="norandmaps", extras=(f"{SUITE}=/suite",),
                       costs=profile)


def drive(path: Path) -> str:
    return "file=" + str(path).replace(",", ",,")


@functools.cache
def disk() -> Path:
    """The packages are unpacked, not installed, and only the guest runs their programs."""
    guest.script("deps", "programs")
    root = Path(guest.script("unpack", "bookworm", "amd64", *PACKAGES))
    version = hashlib.sha256((SUITE / "prepare").read_bytes()).hexdigest()[:12]
    image = root.with_name(f"{root.name}-{version}.ext4")
    if image.exists():
        return image

    builder = bare("1x2/mem=1024", "flat")
    guest.prepare(builder)
    print("== Making the disk of Debian's programs", file=sys.stderr)
    with tempfile.TemporaryDirectory(dir=root.parent) as folder:
        new, log = Path(folder) / "disk", list[str]()
        subprocess.run(["/sbin/mke2fs", "-q", "-t", "ext4", "-O", "^has_journal", "-d", root,
                        new, "1500M"], check=True, stdout=subprocess.DEVNULL)
        if guest.run(replace(builder, drive=drive(new)),
                     "/suite/enter prepare && mount -o remount,ro /debian", log.append):
            raise guest.GuestError("suite/prepare failed:\n" + "\n".join(log[-20:]))
        new.rename(image)
    return image


@functools.cache
def machine(shape: str, profile: str) -> guest.Guest:
    """A guest that is ready to boot, and in which /suite/enter leads to the programs."""
    guest.prepare(bare(shape, profile))
    return replace(bare(shape, profile), drive=f"readonly=on,{drive(disk())}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-t", "--topology", default="4x4", help=topology.HELP)
    parser.add_argument("-c", "--costs", choices=costs.PROFILES, default="xeon")
    parser.add_argument("command", nargs="?",
                        help="a command of bash; without one, a prompt, where '/suite/enter bash' "
                             "leads to the programs")
    args = parser.parse_args()

    try:
        timed = machine(args.topology, args.costs)
        if args.command is None:
            return guest.shell(timed)
        return guest.run(timed, f"/suite/enter bash -c {shlex.quote(args.command)}",
                         functools.partial(print, flush=True))
    except (guest.GuestError, ValueError) as error:
        print(f"programs: {error}", file=sys.stderr)
        return 1


if __name__ == "__main__":
    sys.exit(main())
