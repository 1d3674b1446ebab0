#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# The torture test, in a guest that has all that it can use.

# At nice 19, khugepaged can wait for a slow emulated CPU in an RCU read section until RCU warns.
renice -n -19 -p "$(pidof khugepaged)"

torture_test | awk '/not exercised/ { missed = 1 } missed && /^ok / { $0 = "not " $0 }
	{ print; fflush() }'
