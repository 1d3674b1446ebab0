# SPDX-License-Identifier: GPL-2.0
"""The shape of a guest, and the QEMU options that give it."""

import re
from dataclasses import dataclass

HELP = """NODESxCPUS, such as 4x4, or a list of nodes, such as 2,6,0. A node is CPUS or
CPUS:MIB, and has 512 MiB unless told. Then, each after a '/': mem=MIB for every node;
smt=THREADS a core; llc=CACHES a node; snc=NODES a socket, at distance 16 from each other
and 24 from the rest; dimm=MIB of removable memory on the last node; slow=FACTOR by which
the memory of the nodes without CPUs is slower, as the firmware's HMAT tells it; little=CPUS,
the last ones, that have a capacity of 400 and not 1024, on arm64; nvme=1 for a disk behind a
PCI bridge on each node but the first, and one that has no node."""


@dataclass(frozen=True)
class Topology:
    cpus: tuple[int, ...]
    mib: tuple[int, ...]
    smt: int = 1
    llc: int = 1
    snc: int = 0
    dimm: int = 0
    slow: int = 0
    little: int = 0
    nvme: int = 0

    def nvme_options(self) -> list[str]:
        """Each disk's serial number is its node."""
        options = ["-device", "nvme,serial=none,drive=none,bus=pcie.0"]
        for node in range(1, len(self.cpus)):
            options += ["-device", f"pxb-pcie,id=host{node},bus=pcie.0,bus_nr={8 * node},"
                                   f"numa_node={node}",
                        "-device", f"pcie-root-port,id=port{node},bus=host{node},chassis={node}",
                        "-device", f"nvme,serial=node{node},drive=node{node},bus=port{node}"]
        for name in ("none", *(f"node{node}" for node in range(1, len(self.cpus)))):
            options += ["-blockdev", f"null-co,node-name={name},read-zeroes=on"]
        return options

    def hmat_options(self) -> list[str]:
        options = ["-machine", "hmat=on"]
        for source in (node for node, count in enumerate(self.cpus) if count):
            for target in (node for node, mib in enumerate(self.mib) if mib):
                factor = 1 if self.cpus[target] else self.slow
                link = f"hmat-lb,initiator={source},target={target},hierarchy=memory,data-type="
                options += ["-numa", f"{link}access-latency,latency={100 * factor}",
                            "-numa", f"{link}access-bandwidth,bandwidth={10240 // factor}M"]
        return options

    def qemu_options(self) -> list[str]:
        # Each socket has a cache of its own, and none may span two nodes.
        sizes = {count for count in self.cpus if count}
        socket = sizes.pop() // self.llc if len(sizes) == 1 else self.smt
        total = sum(self.cpus)
        slot = f",slots=1,maxmem={sum(self.mib) + self.dimm}M" if self.dimm else ""
        options = ["-m", f"{sum(self.mib)}M{slot}", "-smp",
                   f"{total},sockets={total // socket},cores={socket // self.smt},"
                   f"threads={self.smt}"]

        first = 0
        for node, (count, mib) in enumerate(zip(self.cpus, self.mib)):
            spec = f"node,nodeid={node}"
            if count:
                spec += f",cpus={first}-{first + count - 1}"
            if mib:
                options += ["-object", f"memory-backend-ram,id=m{node},size={mib}M"]
                spec += f",memdev=m{node}"
            options += ["-numa", spec]
            first += count

        if self.dimm:
            options += ["-object", f"memory-backend-ram,id=dimm,size={self.dimm}M",
                        "-device", f"pc-dimm,memdev=dimm,node={len(self.cpus) - 1}"]

        for a in range(len(self.cpus) if self.snc else 0):
            for b in range(a):
                distance = 16 if a // self.snc == b // self.snc else 24
                options += ["-numa", f"dist,src={a},dst={b},val={distance}"]
        options += self.nvme_options() if self.nvme else []
        return options + (self.hmat_options() if self.slow else [])


def parse(text: str) -> Topology:
    """Raises ValueError, with the reason, if text describes no machine."""
    shape, *rest = text.split("/")
    options = {"mem": 512, "smt": 1, "llc": 1, "snc": 0, "dimm": 0, "slow": 0, "little": 0,
               "nvme": 0}
    for option in rest:
        key, _, value = option.partition("=")
        if key not in options or not value.isdecimal() or not int(value):
            raise ValueError(f"topology '{text}': '{option}' is not an option. Expected {HELP}")
        options[key] = int(value)

    if grid := re.fullmatch(r"(\d{1,3})x(\d+)", shape):
        nodes = [grid[2]] * int(grid[1])
    elif re.fullmatch(r"\d+(:\d+)?(,\d+(:\d+)?)*", shape):
        nodes = shape.split(",")
    else:
        raise ValueError(f"topology '{text}' is not understood. Expected {HELP}")

    cpus = tuple(int(node.partition(":")[0]) for node in nodes)
    mib = tuple(int(node.partition(":")[2] or options["mem"]) for node in nodes)
    if not 1 <= sum(cpus) <= 64 or len(nodes) > 16 or sum(mib) < 128:
        raise ValueError(f"topology '{text}': the guest needs 1 to 64 CPUs, at most 16 nodes "
                         "and at least 128 MiB")
    if any(count % (options["smt"] * options["llc"]) for count in cpus):
        raise ValueError(f"topology '{text}': a node's CPUs must divide into its caches and cores")
    if options["little"] >= sum(cpus):
        raise ValueError(f"topology '{text}': at least one CPU must be big")
    return Topology(cpus, mib, options["smt"], options["llc"], options["snc"], options["dimm"],
                    options["slow"], options["little"], options["nvme"])
