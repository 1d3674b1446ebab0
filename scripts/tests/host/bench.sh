#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# What can be shown of the benchmarks without the emulator: their errors, and their choice of runs.
# shellcheck disable=SC2317

# shellcheck source=scripts/tests/host/lib.sh
. "$(dirname "$0")/lib.sh"

# ends_with PATTERN COMMAND...: it fails with no traceback, and its last line matches.
ends_with() {
	local output

	! output=$("${@:2}" 2>&1) || die "'${*:2}' succeeded: $output"
	[[ $output != *Traceback* && ${output##*$'\n'} =~ $1 ]] || die "'${*:2}' said: $output"
}

too_many_cpus_are_named() {
	ends_with "'2x16' has 32 CPUs, and the timed mode supports 16" scripts/guest.py -m timed -t 2x16 true
	ends_with "'3x6' has 18 CPUs" scripts/programs.py -t 3x6 true
	[ ! -e ../cache/dl ]
}

failed_download_is_named() {
	ends_with 'no Debian mirror .* gave qemu_7' scripts/vm/emulator
}

damaged_source_is_not_built() {
	mkdir -p ../debian/pool/main/q/qemu
	echo damage >../debian/pool/main/q/qemu/qemu_7.2+dfsg.orig.tar.xz
	refuses 'does not have the checksum' scripts/vm/emulator
	[ ! -e ../cache/qemu ]
}

missing_package_is_named() {
	mkdir ../bin
	cat >../bin/apt-get <<-'END'
		#!/bin/sh
		case $* in *install*) printf 'Reading lists\nE: Unable to locate package par2\n'; exit 100 ;; esac
	END
	chmod +x ../bin/apt-get
	PATH=$sandbox/bin:$PATH ends_with 'Unable to locate package par2$' \
		scripts/unpack bookworm amd64 bash par2
}

# runs TIME...: the runs that come next, if fair has taken these times and the class five equal ones.
runs() {
	PYTHONPATH=scripts python3 - "$@" <<-'END'
		import os, sys
		from benchmarks.case import Case, Run
		from benchmarks.timed import next_runs
		case = Case("row", "name", "", 0)
		times = {"affine": [1] * 5 if sys.argv[1:] else [], "fair": sys.argv[1:]}
		figure = os.getenv("FIGURE", "time_s")
		done = {Run(case, who, number): {"time_s": 1.0, figure: float(time)}
		        for who in times for number, time in enumerate(times[who], 1)}
		print(*(f"{run.contender}{run.number}" for run in next_runs(case, 5, done)))
	END
}

contenders_take_turns() {
	says '^affine1 fair1 affine2 fair2 fair3 affine3 fair4 affine4 fair5 affine5$' runs
}

two_groups_of_times_get_more_runs() {
	says '^$' runs 2.20 2.21 2.25 2.22 2.28
	says '^fair6 fair7 fair8$' runs 2.20 2.21 2.41 2.22 2.42
	FIGURE=p99_ms says '^fair6 fair7 fair8$' runs 5.8 5.9 8.2 6.0 8.3
	says '^fair9 fair10 fair11$' runs 2.20 2.21 2.41 2.22 2.42 2.40 2.43 2.20
	says '^$' runs 2.20 2.21 2.41 2.22 2.42 2.40 2.43 2.41 2.42 2.44 2.40 2.41 2.42 2.43 2.41
}

one_outlier_in_eight_runs_is_no_group() {
	says '^$' runs 2.20 2.21 2.41 2.22 2.23 2.20 2.21 2.24
}

run_in_sandboxes too_many_cpus_are_named failed_download_is_named damaged_source_is_not_built \
	missing_package_is_named contenders_take_turns two_groups_of_times_get_more_runs \
	one_outlier_in_eight_runs_is_no_group
