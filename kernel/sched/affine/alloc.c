// SPDX-License-Identifier: GPL-2.0
/*
 * Allocation at home. It is a preference, like MPOL_PREFERRED: a full home spills
 * to the nearest node, and any memory policy comes first.
 */
#include "memory.h"

/*
 * The home of @p, unless it is likely to stay on node @local: it cannot get home, or
 * its group is too large for one node.
 */
static int affine_reachable_home(struct task_struct *p, int local)
{
	int home = affine_home(p);

	if (home == NUMA_NO_NODE || scx_switched_all())
		return NUMA_NO_NODE;

	if (home != local && (READ_ONCE(p->affine->oversized) || !affine_can_run_on(p, home)))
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

int __sched_affine_remote_home(void)
{
	struct sched_affine_mm *am = current->mm ? READ_ONCE(current->mm->affine) : NULL;
	int local = numa_node_id(), home = affine_reachable_home(current, local);

	/* Once a process has one home, the PTEs that were marked before must move no page away. */
	if (home == NUMA_NO_NODE && am && !scx_switched_all()) {
		home = READ_ONCE(am->home);
		if (home != NUMA_NO_NODE && !affine_can_run_on(current, home))
			return NUMA_NO_NODE;
	}

	return home != local && affine_tunable(attract) ? home : NUMA_NO_NODE;
}
