# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2034
# What the shell scripts share: where things are, and how to talk to the user.

set -euo pipefail

# A calling make must not pass its variables on to the kernel's.
unset MAKEFLAGS MAKELEVEL MFLAGS

REPO=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
CACHE=${SCHED_AFFINE_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/sched-affine}

# A user's own kernel source is copied, and gets a work folder of its own.
WORK=$CACHE
if [ -n "${KERNEL_SRC:-}" ]; then
	WORK=$CACHE/own-$(realpath -m "$KERNEL_SRC" | sha256sum | cut -c1-12)
fi

TREE=$WORK/linux
SCRATCH=$WORK/scratch
JOBS=${JOBS:-$(nproc)}

export CCACHE_DIR=${CCACHE_DIR:-$CACHE/ccache}

# Otherwise each miss runs the preprocessor twice, which slows a first build by a third.
export CCACHE_DEPEND=1

say() {
	printf '== %s\n' "$*" >&2
}

die() {
	printf '%s: %s\n' "${0##*/}" "$*" >&2
	exit 1
}

# base KEY: a value from patches/base.
base() {
	sed -n "s/^$1=//p" "$REPO/patches/base"
}

# lock NAME: wait until no other script holds NAME, and hold it until this one exits.
lock() {
	local fd

	mkdir -p "$WORK"
	exec {fd}>"$WORK/$1.lock"
	if ! flock -n "$fd"; then
		say "Waiting for another run to finish with $1"
		flock "$fd"
	fi
}

# progress LABEL LOG: copy the input to LOG, and say every 15 s how many lines it has had.
progress() {
	local line count=0 last=$SECONDS

	tee "$2" | while IFS= read -r line; do
		count=$((count + 1))
		if ((SECONDS - last >= 15)); then
			last=$SECONDS
			printf '   %s: %d steps, at%s\n' "$1" "$count" "${line:0:70}" >&2
		fi
	done
}

# The mirrors in apt's sources that carry Debian's main archive.
mirrors() {
	[ -z "${DEBIAN_MIRROR:-}" ] || { echo "$DEBIAN_MIRROR"; return; }
	command -v apt-get >/dev/null || return 0
	# shellcheck disable=SC2016
	apt-get indextargets --no-release-info --format '$(REPO_URI)' |
		sed -E 's,^mirror\+file:,,' | sort -u | while read -r uri; do
		if [ -f "${uri%/}" ]; then grep -o '^http[^[:space:]]*' "${uri%/}"; else echo "$uri"; fi
	done | grep -E '/debian/?$' || true
}

# from_trixie PROGRAM [INTERPRETER]: print a folder in which the program of Debian trixie's package
# of that name runs, with its own libraries.
from_trixie() {
	local root libs

	root=$("$REPO/scripts/unpack" trixie amd64 "$1") || return
	libs=$root/usr/lib/x86_64-linux-gnu
	mkdir -p "$root/wrapper"
	printf '#!/bin/sh\nexec "%s" --library-path "%s" %s "%s" "$@"\n' "$libs/ld-linux-x86-64.so.2" \
		"$libs" "${2:+\"$root/usr/bin/$2\"}" "$root/usr/bin/$1" >"$root/wrapper/$1"
	chmod +x "$root/wrapper/$1"
	echo "$root/wrapper"
}

# release_of DIR: the version of the kernel source there, as its tarball is named.
release_of() {
	awk -F ' *= *' '/^(VERSION|PATCHLEVEL|SUBLEVEL|EXTRAVERSION) *=/ { v[$1] = $2 }
		END { print v["VERSION"] "." v["PATCHLEVEL"] (v["SUBLEVEL"] ? "." v["SUBLEVEL"] : "") \
			v["EXTRAVERSION"] }' "$1/Makefile"
}

kgit() {
	git -C "$TREE" "$@"
}

# commit_tarball FILE: commit it to the kernel tree's git as "Linux RELEASE", with no parent and
# without touching the files that are checked out. Prints the commit.
commit_tarball() (
	set -e
	dir=$(mktemp -d "$WORK/unpack.XXXXXX")
	trap 'rm -rf "$dir" "$dir.index"' EXIT
	say "Unpacking $1"
	{ tar -xf "$1" -C "$dir" --strip-components=1 && [ -f "$dir/kernel/sched/fair.c" ]; } ||
		die "$1 is no tarball of a kernel"

	export GIT_INDEX_FILE=$dir.index
	git -C "$dir" --git-dir "$TREE/.git" --work-tree . add -f -A
	kgit commit-tree -m "Linux $(release_of "$dir")" "$(kgit write-tree)"
)

patches_sum() {
	{ base sha256; cat "$REPO"/patches/*.patch; } | sha256sum
}

# Is patches/ as the last import or export left it?
is_imported() {
	[ "$(head -n 1 "$WORK/imported" 2>/dev/null)" = "$(patches_sum)" ]
}

# Is the kernel tree as the last import or export left it?
is_exported() {
	[ "$(tail -n 1 "$WORK/imported")" = "$(kgit rev-parse HEAD)" ] && [ -z "$(kgit status --porcelain)" ]
}

in_git_rebase() {
	[ -d "$TREE/.git/rebase-merge" ] || [ -d "$TREE/.git/rebase-apply" ]
}

moving_base() {
	kgit rev-parse -q --verify refs/tags/new-base >/dev/null 2>&1
}

# worktree DIR REV: check REV of the kernel tree out in DIR, touching only what differs.
worktree() {
	if [ ! -e "$1.ok" ] || [ ! -d "$1" ]; then
		rm -rf "$1" "$1.ok"
		git -C "$TREE" worktree add -q -f -f --detach "$1" "$2"
		touch "$1.ok"
	fi
	git -C "$1" am --quit 2>/dev/null || true
	git -C "$1" checkout -q -f --detach "$2"
}

# Print the comment at the top of the script, and fail.
usage() {
	sed -n '3,/^$/s/^# \?//p' "$0" >&2
	exit 2
}

# Give git an identity for the kernel tree if the user has none that holds outside this repository.
if ! git -C / config user.email >/dev/null 2>&1; then
	export GIT_AUTHOR_NAME=sched-affine GIT_AUTHOR_EMAIL=sched-affine@localhost
	export GIT_COMMITTER_NAME=sched-affine GIT_COMMITTER_EMAIL=sched-affine@localhost
fi
