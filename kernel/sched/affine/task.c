// SPDX-License-Identifier: GPL-2.0
/*
 * The CPUs and nodes that a task may use.
 *
 * A home is a preference that is checked when it is used, so affinity, cpusets,
 * memory policies and hotplug need not know about it.
 */
#include <linux/mempolicy.h>
#include <linux/sched/isolation.h>

#include "task.h"

/*
 * The span of the top sched domain of each CPU. rq->sd is NULL while the domains are
 * rebuilt, which would look like isolation.
 */
static DEFINE_PER_CPU_READ_MOSTLY(struct cpumask, affine_spans);

/* The sched domains have been built. */
void sched_affine_update_spans(void)
{
	int cpu;

	lockdep_assert_held(&sched_domains_mutex);
	guard(rcu)();

	for_each_cpu(cpu, cpu_active_mask) {
		const struct cpumask *span = cpumask_of(cpu);
		struct sched_domain *sd;

		for (sd = rcu_dereference(cpu_rq(cpu)->sd); sd; sd = rcu_dereference(sd->parent))
			span = sched_domain_span(sd);

		/* A reader may see a mix of the old span and the new. */
		data_race(cpumask_and(&per_cpu(affine_spans, cpu), span, cpu_active_mask));
	}
}

/*
 * The CPUs to which the scheduler may move @p: those of the partition that it is
 * in, or none but its own if that has no domain. Needs RCU, and is a hint.
 */
const struct cpumask *affine_span(struct task_struct *p)
{
	/* Under proxy execution, task_cpu() can be a CPU that @p is only lent to. */
	int cpu = READ_ONCE(p->wake_cpu);
	const struct cpumask *span = &per_cpu(affine_spans, cpu);

	/* A sleeper is not confined by a CPU that has gone offline or left its mask. */
	if (!cpu_active(cpu) || !cpumask_test_cpu(cpu, &p->cpus_mask))
		return housekeeping_cpumask(HK_TYPE_DOMAIN);

	/* A CPU is active before its first domain is built. */
	return cpumask_test_cpu(cpu, span) ? span : cpumask_of(cpu);
}

/* A CPU of @node to which @p may be moved, or nr_cpu_ids and above. */
int affine_cpu_on(struct task_struct *p, int node)
{
	guard(rcu)();

	/* Whoever moves @p checks its mask again, under the lock. */
	return data_race(cpumask_first_and_and(cpumask_of_node(node), &p->cpus_mask,
					       affine_span(p)));
}

static nodemask_t *affine_mems_allowed(struct task_struct *p)
{
#ifdef CONFIG_CPUSETS
	return &p->mems_allowed;
#else
	return &node_states[N_MEMORY];
#endif
}

/* Can @p run on one of @nodes? */
static bool affine_can_run_in(struct task_struct *p, const nodemask_t *nodes)
{
	int node;

	for_each_node_mask(node, *nodes) {
		if (affine_can_run_on(p, node))
			return true;
	}
	return false;
}

/*
 * May the kernel choose @node as the home of @p, which is current or new? It must be
 * able to run there, and where its memory policy or cpuset says if that is possible.
 * cpuset.mems is ignored for a home that the user has named, and for a memoryless node.
 */
bool affine_eligible(struct task_struct *p, int node)
{
	const nodemask_t *nodes = affine_mems_allowed(p);
	struct mempolicy *pol = p->mempolicy;

	if (!affine_can_run_on(p, node))
		return false;

	if (pol && (pol->mode == MPOL_BIND || pol->mode == MPOL_PREFERRED ||
		    pol->mode == MPOL_PREFERRED_MANY))
		nodes = &pol->nodes;
	else if (!node_state(node, N_MEMORY) ||
		 (READ_ONCE(p->affine->named) && node == affine_home(p)))
		return true;

	return node_isset(node, *nodes) || !affine_can_run_in(p, nodes);
}

bool affine_may_allocate(struct task_struct *p, int node)
{
	return node_isset(node, *affine_mems_allowed(p)) && node_state(node, N_MEMORY);
}

/*
 * The node nearest to @home on which @p may have memory, or NUMA_NO_NODE. The page
 * allocator would find that too, but it tries one node only for a huge page.
 */
int affine_memory_node(struct task_struct *p, int home)
{
	int node;

	if (affine_may_allocate(p, home))
		return home;

	/* The cpuset may be changing; the allocator applies it again. */
	node = data_race(nearest_node_nodemask(home, affine_mems_allowed(p)));
	if (node == home)
		node = numa_nearest_node(home, N_MEMORY);

	return node < MAX_NUMNODES ? node : NUMA_NO_NODE;
}

/* A number that changes whenever @p has slept or been throttled. */
static u64 affine_breaks(struct task_struct *p)
{
#ifdef CONFIG_CFS_BANDWIDTH
	return p->nvcsw + task_cfs_rq(p)->throttled_clock_self_time;
#else
	return p->nvcsw;
#endif
}

/* At a tick of @p, under its rq->lock. */
void affine_update_cpu_bound(struct task_struct *p)
{
	struct sched_affine_entity *ae = p->affine;
	u64 breaks = affine_breaks(p);

	WRITE_ONCE(ae->cpu_bound, breaks == ae->tick_breaks && p->nr_cpus_allowed > 1);
	ae->tick_breaks = breaks;
}
