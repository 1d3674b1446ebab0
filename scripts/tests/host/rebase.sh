#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Moving the series to another release, on a small tree and a mirror in a folder.
# shellcheck disable=SC2317

# shellcheck source=scripts/tests/host/lib.sh
. "$(dirname "$0")/lib.sh"

# release SED_SCRIPT: publish a release 99.1.1 whose core.c has this change.
release() {
	sed -i 's/^VERSION = .*/VERSION = 99/; s/^PATCHLEVEL = .*/PATCHLEVEL = 1/
		s/^SUBLEVEL = .*/SUBLEVEL = 1/' ../linux/Makefile
	sed -i "$1" ../linux/kernel/sched/core.c
	publish ../linux 99.1.1
}

CLASH='/^void sched_post_fork/,/^}/s/scx_post_fork(p)/renamed_post_fork(p)/'

is_on_the_new_base() {
	grep -qx version=99.1.1 patches/base
	grep -q "^sha256=$(sha256sum <"$pool/linux_99.1.1.orig.tar.xz" | cut -c1-64)" patches/base
	commit_all ../linux
	git -C ../linux am -q "$PWD"/patches/*.patch
	says agree scripts/tree/series check
}

clean_move_is_one_command() {
	release '1a /* new */'
	says 'now on Linux 99.1.1' make rebase ONTO=99.1.1
	is_on_the_new_base
}

conflict_stops_and_says_how_to_go_on() {
	release "$CLASH"
	refuses 'git rebase --continue' make rebase ONTO=99.1.1
	diff -r -x base patches "$REPO/patches"
	refuses 'git rebase --continue' make rebase
	refuses 'rebase' make export

	sed -i '/^<<<<<<<\|^=======\|^>>>>>>>\|^\tscx_post_fork/d' ../cache/linux/kernel/sched/core.c
	git -C ../cache/linux add -u
	GIT_EDITOR=true git -C ../cache/linux rebase --continue
	refuses 'make rebase' make export
	says 'now on Linux 99.1.1' make rebase
	is_on_the_new_base
}

move_can_be_given_up() {
	release "$CLASH"
	refuses 'git rebase --abort' make rebase ONTO=99.1.1
	git -C ../cache/linux rebase --abort
	says 'stays on' make rebase
	make export
	diff -r -x base patches "$REPO/patches"
}

other_clone_follows_the_new_base() {
	SCHED_AFFINE_CACHE=$sandbox/other make import
	git -C ../other/linux branch mine
	release '1a /* new */'
	make rebase ONTO="$pool/linux_99.1.1.orig.tar.xz"
	SCHED_AFFINE_CACHE=$sandbox/other make import
	grep -qx '/\* new \*/' ../other/linux/kernel/sched/core.c
	git -C ../other/linux rev-parse --verify mine
}

first_release_has_two_numbers() {
	sed -i 's/^VERSION = .*/VERSION = 99/; s/^PATCHLEVEL = .*/PATCHLEVEL = 1/
		s/^SUBLEVEL = .*/SUBLEVEL = 0/' ../linux/Makefile
	publish ../linux 99.1
	make rebase ONTO=99.1
	SCHED_AFFINE_CACHE=$sandbox/other make import
}

bad_targets_are_named() {
	refuses 'ONTO=' make rebase
	refuses 'linux_98.1.orig.tar.xz' make rebase ONTO=98.1
	refuses 'neither a release nor a file' make rebase ONTO=nonsense
	refuses 'is no tarball of a kernel' make rebase ONTO=Makefile
	make export
	diff -r -x base patches "$REPO/patches"
}

run_in_sandboxes clean_move_is_one_command conflict_stops_and_says_how_to_go_on \
	move_can_be_given_up other_clone_follows_the_new_base first_release_has_two_numbers \
	bad_targets_are_named
