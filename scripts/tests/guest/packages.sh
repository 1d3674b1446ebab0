#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# In a guest that runs the packaged kernel, with the packaged tool in /package.
# shellcheck disable=SC2317

# shellcheck source=tools/testing/selftests/sched_affine/shell_lib.sh
. /tests/shell_lib.sh

kernel_has_its_own_release() {
	expect 0 '^[0-9.]+-affine$' uname -r
}

packaged_tool_works() {
	expect 0 '^ok +the kernel has' /package/usr/bin/affinectl check
	expect 0 '^home 1$' /package/usr/bin/affinectl run --home 1 cat /proc/self/sched_affine
	expect 0 'AFFINECTL' zcat /package/usr/share/man/man1/affinectl.1.gz
}

# complete_words WORD...: what bash would offer for the last of them.
complete_words() {
	# shellcheck disable=SC2016
	bash -c '. /package/usr/share/bash-completion/completions/affinectl
		COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)); _affinectl; echo "${COMPREPLY[*]}"' \
		bash affinectl "$@"
}

completion_works() {
	expect 0 '^set show$' complete_words s
	expect 0 '^0 1$' complete_words run --home ''
	expect 0 '^--best-effort$' complete_words run --home 1 --b
	expect 0 '^uname$' complete_words run -f unam
	expect 0 '^1( |$)' complete_words set 1
}

run_cases kernel_has_its_own_release packaged_tool_works completion_works
