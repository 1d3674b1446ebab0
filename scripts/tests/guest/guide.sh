# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=sh
# For the tests that run the commands of the admin guide as they are written there.

# shellcheck source=tools/testing/selftests/sched_affine/shell_lib.sh
. /tests/shell_lib.sh

# guide TEXT: the first of its commands that contains TEXT.
guide() {
	sed -n 's/^  [$#] //p' /extra/guide.rst | grep -F -m 1 -- "$1" ||
		echo "echo 'the guide has no such command'; exit 99"
}

# follow PATTERN TEXT: that command succeeds, and its output matches.
follow() {
	expect 0 "$1" sh -c "$(guide "$2")"
}
