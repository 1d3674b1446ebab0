#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# How other people's tests and the guest's log are judged.
# shellcheck disable=SC2317

# shellcheck source=scripts/tests/host/lib.sh
. "$(dirname "$0")/lib.sh"

# runs PASSES RUNS
runs() {
	seq "$2" | awk -v passes="$1" '{ print $1 <= passes ? "pass test" : "fail test" }'
}

# rates RUNS STOCK CLASS
rates() {
	awk -f "$REPO/scripts/tests/guest/pass-rates.awk" <(runs "$2" "$1") <(runs "$3" "$1") |
		grep -v '^#'
}

pass_rates_are_compared() {
	says '^ok 1 ' rates 1 1 1
	says '^not ok 1 ' rates 1 1 0
	says '^1\.\.0$' rates 1 0 0
	says '^ok 1 ' rates 8 5 3
	says '^not ok 1 ' rates 8 8 2
	says '^ok 1 ' rates 8 2 0
	says '^not ok 1 ' rates 8 6 0
	says '^not ok 1 ' rates 20 20 13
}

# judge TAINT FUNCTION CALLER [LINE]: a log with one warning.
judge() {
	PYTHONPATH=$REPO/scripts python3 - "$@" <<-'END'
		import sys
		import guest
		taint, function, caller, *more = sys.argv[1:]
		log = ["------------[ cut here ]------------",
		       f"WARNING: kernel/sched/core.c:3069 at {function}+0x4/0x8, CPU#0: job/9",
		       f" {caller}+0x4/0x8", "---[ end trace 0000000000000000 ]---", *more]
		guest.judge(["guest: status 0", *(f"guest: log <4>[ 1.0] {line}" for line in log),
		             f"guest: tainted {taint}"], False)
	END
}

only_the_upstream_warning_is_excused() {
	judge 512 affine_move_task ___migrate_enable
	refuses 'kernel warned' judge 512 affine_move_task sched_setaffinity
	refuses 'kernel warned' judge 512 set_task_cpu ___migrate_enable
	refuses 'kernel warned' judge 512 affine_move_task ___migrate_enable 'BUG: more'
	refuses 'kernel warned' judge 640 affine_move_task ___migrate_enable
}

only_offlining_may_dump_a_page() {
	local known=(512 affine_move_task ___migrate_enable 'page: refcount:4' 'anon flags: 0x18')

	judge "${known[@]}" 'page dumped because: isolation failed'
	refuses 'kernel warned' judge "${known[@]}" 'page dumped because: nonzero mapcount'
}

echo 1..3
for name in pass_rates_are_compared only_the_upstream_warning_is_excused \
	only_offlining_may_dump_a_page; do
	verdict "$name" "$name"
done
