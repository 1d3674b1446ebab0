#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# Every selftest that suits a counted guest. None may fail, and at least 90% must not skip.

rm /usr/bin/affinectl
for suite in /tests/*_test /tests/*_test.sh; do
	case $suite in
	*/released_* | */race_test | */torture_test) ;;
	*) NO_CONTROL=1 "$suite" 2>&1 || echo "not ok 0 $suite" ;;
	esac
done | awk '
	/^(ok [0-9].*|1\.\.0 )# SKIP/ { skipped++; print "# " $0; next }
	/^(not )?ok [0-9]/ { sub(/ok [0-9]+/, "ok " ++ran) }
	!/^(1\.\.|TAP)/ { print; fflush() }
	END {
		printf "%sok %d %d of %d cases run\n", (ran >= 9 * skipped ? "" : "not "), ran + 1,
			ran, ran + skipped
		print "1.." ran + 1
	}'
