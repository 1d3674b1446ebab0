#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# usage: cases.sh run|off SUITE [PATTERN [EXCEPT]]
# Run the cases of a selftest whose names match the extended regex PATTERN, and not EXCEPT.
#
# With "off", each case that the file "features" lists must fail one of its own checks under
# that setting.

mode=$1 suite=$2
cases=$("$suite" -l 2>&1 | awk '!/^[#-]/ && NF > 0 && !/^global/ { print $NF }' |
	grep -E "${3:-.}" | grep -vE "${4:-^$}")

if [ "$mode" = run ]; then
	# shellcheck disable=SC2046,SC2086
	exec "$suite" $(printf -- '-t %s ' $cases)
fi

for name in $cases; do
	grep -E "^$suite .* $name( |$)" /tests/features | awk -v name="$name" '{ print $2, name }'
done >/tmp/chosen

echo "1..$(wc -l </tmp/chosen)"
number=0
while read -r setting name; do
	old=$(sysctl -n "kernel.sched_affine_${setting%=*}")
	sysctl -qw "kernel.sched_affine_$setting"
	NO_CONTROL=1 "$suite" -t "$name" >/tmp/output 2>&1 </dev/null
	sysctl -qw "kernel.sched_affine_${setting%=*}=$old"

	sed 's/^/# /' /tmp/output
	grep -E '^# [a-z_]+[.]c:[0-9]+:.*:Expected ' /tmp/output |
		grep -qvE 'recount_agrees|self->' || printf 'not '
	echo "ok $((number += 1)) $name fails with $setting"
done </tmp/chosen
