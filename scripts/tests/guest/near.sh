#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# In a guest 2,2,0/nvme=1: affinectl --near.
# shellcheck disable=SC2016,SC2317

# shellcheck source=scripts/tests/guest/guide.sh
. /tests/guide.sh

# The name of the disk whose serial number is $1.
disk() {
	grep -l "^$1 " /sys/block/nvme*/device/serial | cut -d / -f 4
}

every_name_of_a_disk_gives_its_node() {
	block=$(disk node1)
	address=$(cat "/sys/block/$block/device/address")

	for device in "$block" "/dev/$block" "/dev/${block%n1}" "$address" "${address#0000:}"; do
		expect 0 '^home 1 home_reason named home_fixed 1 ' \
			sh -c 'taskset 5 affinectl run --near "$0" xargs -a /proc/self/sched_affine' \
			"$device"
	done
}

# The kernel numbers the disks in any order.
recipe_of_the_guide_works() {
	printf '#!/bin/sh\ncat /proc/self/sched_affine\n' >loader
	chmod +x loader
	expect 0 '^home 1$' sh -c "$(guide 'run --near' | sed "s/nvme0n1/$(disk node1)/")"
}

running_task_is_moved_there() {
	start affinectl run --home 0 sleep 100
	eventually grep -q sleep /proc/$!/comm
	expect 0 '^1 changed' affinectl set --near "$(disk node1)" $!
	expect 0 '^home 1$' cat /proc/$!/sched_affine
}

device_without_a_usable_node_is_named() {
	expect 1 "' has no node" affinectl run --near "$(disk none)" true
	expect 1 "'/dev/null' has no node" affinectl run --near /dev/null true
	expect 1 "' is on node 2, which has no online CPU" affinectl run --near "$(disk node2)" true
	expect 1 "'/init' is no network interface" affinectl run --near /init true
	expect 0 '^home -1$' affinectl run -b --near "$(disk node2)" cat /proc/self/sched_affine
}

# The guest has no driver for these, so sysfs is made up: two ports, a bond, and a VLAN on it.
stacked_interface_has_the_node_of_its_ports() {
	mkdir -p pci0/a pci1/b pci1/c net/bond net/vlan net/both
	echo 0 >pci0/numa_node
	echo 1 >pci1/numa_node
	ln -s "$PWD/pci1/b" net/bond/lower_b
	ln -s "$PWD/pci1/c" net/bond/lower_c
	ln -s "$PWD/net/bond" net/vlan/lower_bond
	ln -s "$PWD/pci0/a" net/both/lower_a
	ln -s "$PWD/pci1/b" net/both/lower_b

	mount --bind net /sys/class/net
	expect 0 '^home 1$' affinectl run --near vlan cat /proc/self/sched_affine
	expect 1 'several nodes' affinectl run --near both true
	umount /sys/class/net
}

eventually test -e /dev/nvme0n1 -a -e /dev/nvme1n1 -a -e /dev/nvme2n1

run_cases every_name_of_a_disk_gives_its_node running_task_is_moved_there \
	recipe_of_the_guide_works \
	device_without_a_usable_node_is_named stacked_interface_has_the_node_of_its_ports
