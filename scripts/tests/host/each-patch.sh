#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# At each patch that touches the kernel: the touched objects build with the option off, and
# with it on a small kernel builds, boots and runs jobs. It is for arm64, where NUMA needs
# no ACPI, which halves the build.
# shellcheck disable=SC2317

# shellcheck source=scripts/tests/host/lib.sh
. "$(dirname "$0")/lib.sh"
# shellcheck source=scripts/kbuild/lib.sh
. "$REPO/scripts/kbuild/lib.sh"

src=$WORK/each-patch
arch=arm64

builds_without() {
	local old

	out=$WORK/build/each-patch-off
	mapfile -t old < <(objects M "$1")
	configure "$CONFIGS/tiny.config"
	compile "${old[@]}"
}

boots_with() {
	local policy=normal option=()

	if grep -q 'config SCHED_CLASS_AFFINE' "$src/init/Kconfig"; then
		policy=affine option=(SCHED_CLASS_AFFINE)
	fi

	out=$WORK/build/each-patch-on
	configure "$CONFIGS/tiny.config"
	[ ${#option[@]} = 0 ] || merge <(options "${option[@]}")
	compile Image

	says 'result.*result.*result' "$REPO/scripts/guest.py" --topology 2x2/mem=128 --kernel arm64 \
		--image "$out/arch/arm64/boot/Image" "set -e
		workload numa_test policy=$policy jobs=5 mib=4 work_ms=300
		workload barrier policy=$policy jobs=2 mib=4 steps=10
		workload sdet policy=$policy jobs=3 mib=0 steps=3"
}

"$REPO/scripts/deps" build arm64
"$REPO/scripts/tree/series" import
lock each-patch
mapfile -t commits < <(git -C "$TREE" rev-list --reverse base..affine -- kernel mm include)

echo "1..$((2 * ${#commits[@]}))"
for commit in "${commits[@]}"; do
	worktree "$src" "$commit"
	subject=$(git -C "$src" log -1 --format=%s)
	verdict "off: $subject" builds_without "$commit"
	verdict "on: $subject" boots_with
done
