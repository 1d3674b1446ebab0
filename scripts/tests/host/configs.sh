#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# usage: configs.sh [NAME...]
# The touched objects build without a warning, the new ones with W=1, in each configuration.
# shellcheck disable=SC2317

# shellcheck source=scripts/tests/host/lib.sh
. "$(dirname "$0")/lib.sh"
# shellcheck source=scripts/kbuild/lib.sh
. "$REPO/scripts/kbuild/lib.sh"

# What each changes in the guest's configuration. No 32-bit x86 has NUMA.
declare -A variants=(
	[default]=""
	[off]="-SCHED_CLASS_AFFINE"
	[no-numa]="-NUMA"
	[no-numa-balancing]="-NUMA_BALANCING"
	[no-sched-cache]="-SCHED_CACHE"
	[no-fair-groups]="-FAIR_GROUP_SCHED"
	[no-cpusets]="-CPUSETS"
	[no-sysctl]="-SYSCTL"
	[no-proc]="-PROC_FS"
	[rt]="PREEMPT_RT"
	[core-and-proxy]="SCHED_CORE SCHED_PROXY_EXEC"
	[sched_ext]="DEBUG_KERNEL DEBUG_INFO_DWARF5 DEBUG_INFO_BTF BPF_SYSCALL BPF_JIT SCHED_CLASS_EXT"
	[maxsmp]="DEBUG_KERNEL MAXSMP"
	[arm64]=""
	[riscv32]="-64BIT"
)

src=$SCRATCH

builds() {
	local old new unbuilt='^$'

	arch=x86_64 out=$WORK/build/configs/$1

	case $1 in
	arm64) arch=arm64 ;;
	riscv32) arch=riscv ;;
	no-numa) unbuilt=^mm/ ;;
	no-proc) unbuilt=proc ;;
	sched_ext) use_new_pahole ;;
	esac
	[ $arch = x86_64 ] || "$REPO/scripts/deps" $arch

	if [ $arch = riscv ]; then
		configure <(options MMU NONPORTABLE ARCH_RV32I SMP NUMA PROC_FS SYSCTL DEBUG_FS KUNIT \
			CGROUPS CGROUP_SCHED FAIR_GROUP_SCHED CFS_BANDWIDTH CPUSETS) "$CONFIGS/affine.config"
	else
		configure "$CONFIGS"/{guest,$arch,affine}.config
	fi
	# shellcheck disable=SC2086
	[ -z "${variants[$1]}" ] || merge <(options ${variants[$1]})

	mapfile -t old < <(objects M | grep -v "$unbuilt")
	mapfile -t new < <(objects A | grep -v "$unbuilt")
	compile "${old[@]}"

	if grep -qx CONFIG_SCHED_CLASS_AFFINE=y "$out/.config"; then
		compile "${new[@]}" W=1
	elif (cd "$out" && nm "${old[@]}" | grep -E 'sched_affine|affine_sched_class'); then
		die "the class leaves symbols behind when it is configured out"
	fi
}

[ $# -gt 0 ] || set -- "${!variants[@]}"
"$REPO/scripts/deps" build
"$REPO/scripts/tree/series" import
lock scratch
worktree "$src" affine

echo "1..$#"
for name in "$@"; do
	[ -v "variants[$name]" ] || die "there is no '$name'; there are: ${!variants[*]}"
	verdict "$name builds" builds "$name"
done
