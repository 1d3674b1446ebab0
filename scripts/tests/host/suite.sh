#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# A case of the real suite is timed if all of its programs succeed, and only then.
# shellcheck disable=SC2317

# shellcheck source=scripts/tests/host/lib.sh
. "$(dirname "$0")/lib.sh"

# boot CASE ARGUMENT...: one run under the class, as the benchmarks would do it.
boot() {
	PYTHONPATH=$REPO/scripts python3 - "$*" <<-'END'
		import sys
		from benchmarks.case import Case, Run
		from benchmarks.timed import boot
		run = Run(Case("row", "name", sys.argv[1], 0, topology="2x2", costs="xeon"), "affine", 1)
		print(boot([run], lambda *_: None)[run])
	END
}

# with_script PROGRAM SCRIPT CASE ARGUMENT...: one run, in which the script stands in for the program.
with_script() {
	"$REPO/scripts/programs.py" -t 2x2 "printf '#!/bin/bash\n%s\n' ${2@Q} >/run/$1
		chmod +x /run/$1; run-case ${*:3} >/tmp/said; echo status \$?; cut -d ' ' -f 1 /tmp/said" \
		2>/dev/null
}

good_run_is_timed() {
	says "'time_s': 0\.[0-9]+, 'local_pct'" boot xz 3 16
}

failing_program_fails_the_case() {
	refuses 'a program failed with status [1-9].*hackbench' boot hackbench 1 --no-such-option
}

one_failing_job_gives_no_time() {
	says '^status 0.before.after.job_times$' with_script xz 'exit 0' xz 3 16
	# shellcheck disable=SC2016
	says '^status 1$' with_script xz '[[ $(readlink /proc/$$/fd/1) != */1.xz ]]' xz 3 16
}

dead_server_fails_the_case() {
	says '^status 1' with_script redis-benchmark 'redis-cli -p 7002 shutdown; exit 0' redis 10
}

cases=(good_run_is_timed failing_program_fails_the_case one_failing_job_gives_no_time
	dead_server_fails_the_case)
echo "1..${#cases[@]}"
for name in "${cases[@]}"; do
	verdict "$name" "$name"
done
