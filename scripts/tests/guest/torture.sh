#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# The torture test, in a guest that has all that it can use.

torture_test | awk '/not exercised/ { missed = 1 } missed && /^ok / { $0 = "not " $0 }
	{ print; fflush() }'
