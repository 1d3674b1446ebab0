// SPDX-License-Identifier: GPL-2.0
/*
 * A loop of fork, exec and wait, of a program that does nothing.
 */
#include "workloads.h"

void run_spawn(const struct params *params, struct result *result)
{
	uint64_t start = now_ns();

	for (int i = 0; i < params->steps; i++) {
		pid_t pid = fork();

		if (!pid) {
			execl("/proc/self/exe", "workload", "true", NULL);
			_exit(127);
		}
		if (pid < 0 || wait_for(pid))
			errx(1, "a child failed");
	}

	report(result, "time_s", (now_ns() - start) / 1e9);
}
