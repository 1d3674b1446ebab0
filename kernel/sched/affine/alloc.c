// SPDX-License-Identifier: GPL-2.0
/*
 * Allocation at home. It is a preference, like MPOL_PREFERRED: a full home spills
 * to the nearest node, and any memory policy comes first.
 */
#include "internal.h"

/*
 * The node nearest to @home on which @p may have memory, or NUMA_NO_NODE. The page
 * allocator would find that too, but it tries one node only for a huge page.
 */
int affine_memory_node(struct task_struct *p, int home)
{
#ifdef CONFIG_CPUSETS
	nodemask_t *allowed = &p->mems_allowed;
#else
	nodemask_t *allowed = &node_states[N_MEMORY];
#endif
	int node = home;

	if (!node_isset(node, *allowed) || !node_state(node, N_MEMORY)) {
		/* The cpuset may be changing; the allocator applies it again. */
		node = data_race(nearest_node_nodemask(home, allowed));
	}

	if (node == home && !node_state(node, N_MEMORY))
		node = numa_nearest_node(home, N_MEMORY);

	return node < MAX_NUMNODES ? node : NUMA_NO_NODE;
}

/* The home of @p, unless it cannot get there from node @local. */
static int affine_reachable_home(struct task_struct *p, int local)
{
	int home = affine_home(p);

	if (home == NUMA_NO_NODE || scx_switched_all() ||
	    (home != local && affine_cpu_on(p, home) >= nr_cpu_ids))
		return NUMA_NO_NODE;

	return home;
}

int __sched_affine_alloc_node(struct task_struct *p, int local)
{
	int node = affine_reachable_home(p, local);

	if (node == NUMA_NO_NODE || !affine_tunable(alloc_home))
		return local;

	node = affine_memory_node(p, node);
	return node == NUMA_NO_NODE ? local : node;
}

bool __sched_affine_is_guest(void)
{
	int local = numa_node_id(), home = affine_reachable_home(current, local);

	return home != NUMA_NO_NODE && home != local && affine_tunable(attract);
}
