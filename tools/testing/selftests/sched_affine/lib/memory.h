/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the cases about memory have in common.
 */
#ifndef SCHED_AFFINE_MEMORY_H
#define SCHED_AFFINE_MEMORY_H

#include "test.h"

#define FIRST		topo.node[0]
#define SECOND_LAST	topo.node[topo.nr_nodes - 2]
#define LAST		topo.node[topo.nr_nodes - 1]

/* Work on @area until it is on @node. */
#define CHECK_ARRIVES(area, node, limit_ms)						\
	CHECK_MAX("ms until 90% are there",						\
		  WORK_UNTIL(area, area_share(area, node) >= 90, limit_ms), limit_ms)

void start_on(int node, int flags, struct area *area, size_t bytes, bool huge);
void start_unnamed_on(int node, bool confined);
int open_on_disk(size_t bytes);

#endif /* SCHED_AFFINE_MEMORY_H */
