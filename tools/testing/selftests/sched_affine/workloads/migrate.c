// SPDX-License-Identifier: GPL-2.0
/*
 * Move some memory to another node: in the class by naming a new home, and under
 * any other policy by migrate_pages(2).
 */
#include <sys/syscall.h>

#include "workloads.h"

void run_migrate(const struct params *params, struct result *result)
{
	int from = topo.node[0], to = topo.node[topo.nr_nodes - 1];
	bool in_class = sched_getscheduler(0) == POLICY_AFFINE;
	struct area area;
	uint64_t start;
	double seconds;

	if (from == to || !params->mib)
		errx(2, "migrate needs two nodes, and 1 MiB or more");
	if (in_class ? set_home(0, from, HOME_FIXED) : pin_to_node(0, from))
		errx(1, "cannot start on node %d", from);

	area_reserve(&area, params->mib * MIB, params->huge);
	area_fill(&area);

	/* The class delays a migration that follows another within 2 s. */
	work_for_ms(&area, 2500);

	start = now_ns();
	if (in_class ? set_home(0, to, HOME_FIXED) :
	    syscall(SYS_migrate_pages, 0, MAX_NODES + 1, &(long){ 1L << from },
		    &(long){ 1L << to }) < 0)
		errx(1, "cannot move to node %d", to);

	/* The first tick starts the copy. */
	while (in_class && task_says(0, "memory_state", "cooling") && now_ns() - start < 100 * MSEC)
		work_for_us(&area, 500);
	while (in_class && task_says(0, "memory_state", "migrating"))
		sleep_ms(1);
	seconds = (now_ns() - start) / 1e9;

	if (area_share(&area, to) < 99 || !area_intact(&area))
		errx(1, "the memory has not arrived");

	report(result, "time_s", seconds);
	report(result, "mib_per_s", params->mib / seconds);
}
