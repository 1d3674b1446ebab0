#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Fetching, importing and applying the series, on a small tree and a mirror in a folder.
# shellcheck disable=SC2317

# shellcheck source=scripts/tests/host/lib.sh
. "$(dirname "$0")/lib.sh"

partial_download_is_completed() {
	local tarball=("$pool"/*)

	mkdir -p ../cache/dl
	head -c 5000 "${tarball[0]}" >"../cache/dl/${tarball[0]##*/}.part"
	cmp "$(scripts/tree/fetch linux)" "${tarball[0]}"
}

broken_connection_keeps_the_download() {
	mkdir ../bin
	cat >../bin/curl <<-END
		#!/bin/sh
		head -c 5000 "$pool"/* >"$sandbox/cache/dl/$(basename "$pool"/*).part"
		exit 18
	END
	chmod +x ../bin/curl
	PATH=$sandbox/bin:$PATH refuses 'broke off' scripts/tree/fetch linux
	[ -s ../cache/dl/"$(basename "$pool"/*)".part ]
}

damaged_download_is_replaced() {
	local file

	file=$(scripts/tree/fetch linux)
	echo damage >"$file"
	echo damage >"$file.part"
	cmp "$(scripts/tree/fetch linux)" "$pool"/*
}

wrong_checksum_is_refused() {
	echo more | tee -a "$pool"/* >/dev/null
	refuses 'does not have the checksum' make import
	[ ! -e ../cache/linux ]
}

export_changes_nothing() {
	make import export
	diff -r -x base patches "$REPO/patches"
	says agree scripts/tree/series check
}

export_needs_a_tree() {
	refuses 'make import' make export
	diff -r -x base patches "$REPO/patches"
}

export_undoes_no_pull() {
	make import
	sed -i 's/^No functional change/Pulled/' patches/0002-*
	refuses 'would undo' make export
	grep -q Pulled patches/0002-*
	make export FORCE=1
	diff -r -x base patches "$REPO/patches"
}

import_needs_no_global_identity() {
	rm ../.gitconfig
	git config --global user.useConfigOnly true
	git init -q
	git config user.email sender@example.org
	make import
}

import_keeps_unexported_work() {
	make import
	echo '/* mine */' >>../cache/linux/kernel/sched/affine/class.c
	echo >>"$(echo patches/0002-*)"
	refuses 'holds work that is not exported' make import
	grep -q mine ../cache/linux/kernel/sched/affine/class.c
}

own_tree_is_copied_and_not_changed() {
	commit_all ../linux
	rm "$pool"/*
	make import KERNEL_SRC=../linux
	[ -f "$(KERNEL_SRC=../linux scripts/tree/series path)/kernel/sched/affine/class.c" ]
	[ ! -e ../linux/kernel/sched/affine ]
	refuses 'neither a kernel tree nor a tarball' make import KERNEL_SRC=../debian
}

apply_commits_each_patch() {
	commit_all ../linux
	make apply TREE=../linux
	[ "$(git -C ../linux rev-list --count HEAD)" = $(($(wc -l <patches/series) + 1)) ]
}

failed_apply_leaves_the_tree_as_it_was() {
	sed -i 's/^void sched_exec(void)/void renamed(void)/; /struct migration_arg arg;/d' \
		../linux/kernel/sched/core.c
	commit_all ../linux
	refuses 'is as it was' make apply TREE=../linux
	[ "$(git -C ../linux rev-list --count HEAD)" = 1 ]
	[ -z "$(git -C ../linux status --porcelain)" ]
}

flat_patch_gives_the_same_tree() {
	make flat
	cp -r ../linux ../flat
	patch -d ../flat -p1 <"$(echo out/sched-affine-*.patch)"
	commit_all ../linux
	make apply TREE=../linux
	diff -r -x .git ../linux ../flat
	[ -x ../flat/tools/testing/selftests/sched_affine/affinectl_test.sh ]
	make flat
}

install_leaves_nothing_in_the_clone() {
	cp -r "$REPO/tools" .
	make install DESTDIR=../root
	says affinectl ../root/usr/local/bin/affinectl --help
	[ ! -e out ]
	diff -r tools "$REPO/tools"
}

run_in_sandboxes partial_download_is_completed broken_connection_keeps_the_download \
	damaged_download_is_replaced wrong_checksum_is_refused export_changes_nothing \
	export_needs_a_tree export_undoes_no_pull import_needs_no_global_identity \
	import_keeps_unexported_work own_tree_is_copied_and_not_changed apply_commits_each_patch \
	failed_apply_leaves_the_tree_as_it_was flat_patch_gives_the_same_tree \
	install_leaves_nothing_in_the_clone
