#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The kernel's Sphinx setup has no warning about the pages that the series adds or changes.
# They are left in out/docs.
# shellcheck disable=SC2317

# shellcheck source=scripts/tests/host/lib.sh
. "$(dirname "$0")/lib.sh"

pages_build() {
	local pages log=$REPO/out/docs/warnings

	cd "$TREE"
	pages=$(git diff --name-only base affine -- 'Documentation/*.rst' | grep -v index.rst |
		sed 's,^Documentation/,,' | paste -sd ,)
	rm -rf "$REPO/out/docs"
	mkdir -p "$REPO/out/docs"

	# All other pages would take many minutes, so links to them are not followed.
	srctree=$TREE PYTHONDONTWRITEBYTECODE=1 /usr/bin/sphinx-build -q -w "$log" \
		-D "include_patterns=index.rst,scheduler/index.rst,admin-guide/index.rst,$pages" \
		Documentation "$REPO/out/docs"
	grep -q 'NUMA-affine' "$REPO/out/docs/scheduler/sched-affine.html"
	grep -q 'NUMA-affine' "$REPO/out/docs/admin-guide/sched-affine.html"
	refuses '^$' grep -i affine <(sed "s,$TREE/,,g" "$log")
}

abi_file_parses() {
	local findings

	cd "$TREE"
	says 'procfs-sched_affine' /usr/bin/python3 -B tools/docs/get_abi.py search /proc/sched_affine
	findings=$(/usr/bin/python3 -B tools/docs/get_abi.py validate 2>&1)
	refuses '^$' grep sched_affine <<<"$findings"
}

"$REPO/scripts/deps" docs
"$REPO/scripts/tree/series" import

echo 1..2
verdict pages_build pages_build
verdict abi_file_parses abi_file_parses
