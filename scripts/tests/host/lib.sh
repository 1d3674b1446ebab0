# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# What the tests on the host share.

# shellcheck source=scripts/lib.sh
. "$(dirname "${BASH_SOURCE[0]}")/../../lib.sh"

number=0

# verdict NAME COMMAND...: a line of TAP. The command ends at its first failure.
verdict() {
	local output status

	set +e
	output=$(set -e; "${@:2}" 2>&1)
	status=$?
	set -e
	[ $status = 0 ] || { tail -n 30 <<<"$output" | sed 's/^/# /'; printf 'not '; }
	echo "ok $((++number)) $1"
}

# says PATTERN COMMAND...: it succeeds, and its output matches. With refuses, it fails.
says() {
	local output

	output=$("${@:2}" 2>&1) || die "'${*:2}' failed: $output"
	[[ $output =~ $1 ]] || die "'${*:2}' did not say /$1/ but: $output"
}

refuses() {
	local output

	! output=$("${@:2}" 2>&1) || die "'${*:2}' succeeded: $output"
	[[ $output =~ $1 ]] || die "'${*:2}' did not say /$1/ but: $output"
}

# small_tree DIR: the base, cut down to what the series and the scripts touch.
small_tree() {
	mkdir -p "$1"
	git -C "$TREE" diff --name-only --diff-filter=M base affine |
		xargs git -C "$TREE" archive base -- .gitattributes Makefile COPYING CREDITS Kbuild README \
			arch/x86/Kbuild drivers/Makefile ipc/Makefile lib/Makefile \
			scripts/{get_maintainer.pl,checkpatch.pl,spelling.txt,const_structs.checkpatch} |
		tar -x -C "$1"
}

# publish DIR VERSION: put it on the sandbox's mirror.
publish() {
	tar -C "$1" -c . --transform 's,^\.,linux,' | xz -0 >"$pool/linux_$2.orig.tar.xz"
}

# Work in a copy of the repository, with a cache, a home and a mirror of its own.
enter_sandbox() {
	local tarball

	cd "$(mktemp -d "$sandboxes/XXXXXX")"
	sandbox=$PWD pool=$PWD/debian/pool/main/l/linux
	mkdir -p repo "$pool"
	cp -a "$sandboxes/linux" .
	cp -a "$REPO"/{Makefile,scripts,patches} repo

	publish linux "$(base version)"
	tarball=$(echo "$pool"/*)
	sed -i "s/^sha256=.*/sha256=$(sha256sum <"$tarball" | cut -c1-64)/" repo/patches/base

	unset KERNEL_SRC XDG_CONFIG_HOME "${!GIT_@}"
	export HOME=$sandbox SCHED_AFFINE_CACHE=$sandbox/cache DEBIAN_MIRROR=file://$sandbox/debian
	export GIT_CONFIG_NOSYSTEM=1
	git config --global user.name "Test Sender"
	git config --global user.email sender@example.org
	cd repo
}

in_sandbox() {
	enter_sandbox
	"$1"
}

# run_in_sandboxes FUNCTION...
run_in_sandboxes() {
	local name

	"$REPO/scripts/tree/series" import
	sandboxes=$(mktemp -d)
	trap 'rm -rf "$sandboxes"' EXIT
	small_tree "$sandboxes/linux"

	echo "1..$#"
	for name in "$@"; do
		verdict "$name" in_sandbox "$name"
	done
}

# commit_all DIR: make it a git tree.
commit_all() {
	git -C "$1" init -q
	git -C "$1" add -f -A
	git -C "$1" commit -q -m Linux
}
