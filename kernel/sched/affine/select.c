// SPDX-License-Identifier: GPL-2.0
/*
 * Choosing a CPU: at wakeup, and when fair's load balancer offers one.
 *
 * The best CPU is an idle one at home, then an idle one elsewhere, nearest first,
 * then a busy one at home. A wakeup takes no lock here and writes to no shared memory.
 */
#include "internal.h"

/* How many candidates a search for an idle CPU looks at. */
#define AFFINE_IDLE_PROBES	16

/* Scratch space for that search, with interrupts off. */
static DEFINE_PER_CPU(struct cpumask, affine_idle_mask);

/* May @p go to @cpu, and would it run there at once? */
bool affine_cpu_free(struct task_struct *p, int cpu)
{
	return cpu_active(cpu) && choose_idle_cpu(cpu, p) &&
	       sched_core_cookie_match(cpu_rq(cpu), p);
}

/*
 * An idle CPU for @p that is less than @max_distance from @home, nearest first, or
 * -1. It takes one pass over a cpumask for each distance, and a bounded number of
 * probes. A CPU that it misses pulls the task by itself. The caller holds RCU.
 */
int affine_find_idle(struct task_struct *p, int home, int max_distance)
{
	int cpu = task_cpu(p), probes = AFFINE_IDLE_PROBES;
	const struct cpumask *hop;
	struct cpumask *cpus;

	guard(irqsave)();

	cpus = this_cpu_ptr(&affine_idle_mask);

	/* Other CPUs keep changing the idle mask, so each candidate is probed below. */
	if (!data_race(cpumask_and(cpus, sched_idle_candidates(), p->cpus_ptr)) ||
	    !cpumask_and(cpus, cpus, affine_span(p)))
		return -1;

	for_each_numa_hop_mask(hop, home) {
		for (;;) {
			int next = cpumask_next_and_wrap(cpu, cpus, hop);

			if (next >= nr_cpu_ids)
				break;
			if (!probes-- || node_distance(home, cpu_to_node(next)) >= max_distance)
				return -1;
			if (affine_cpu_free(p, next))
				return next;

			__cpumask_clear_cpu(next, cpus);
		}
	}

	return -1;
}

/* Would moving @p from @src to @dst even them out, and not just exchange their roles? */
bool affine_evens_out(struct task_struct *p, unsigned long src_weight, struct rq *dst)
{
	unsigned long weight = affine_weight(p);

	return affine_rq_weight(dst) + weight + weight / 4 < src_weight;
}

/* Is current, which runs alone on this CPU, about to leave it to @p? */
static bool affine_hands_over(struct task_struct *p, int wake_flags)
{
	struct rq *rq = this_rq();

	/* A wakeup from elsewhere may make this wrong, as it could a moment later. */
	if (data_race(rq->nr_running - (rq->cfs.h_nr_queued - rq->cfs.h_nr_runnable)) != 1)
		return false;

	return (wake_flags & (WF_SYNC | WF_EXEC)) ||
	       ((wake_flags & WF_FORK) && p->affine->why == AFFINE_WHY_SCRIPT);
}

/* Where the search at home starts: a CPU that @p has used, if possible. */
static int affine_target(struct task_struct *p, int home, int prev_cpu)
{
	const struct cpumask *node = cpumask_of_node(home);
	int cpu = prev_cpu;

	if (!cpumask_test_cpu(cpu, node) || !cpumask_test_cpu(cpu, p->cpus_ptr))
		cpu = cpumask_any_and_distribute(node, p->cpus_ptr);

	if (cpu == prev_cpu || (cpu < nr_cpu_ids && cpumask_test_cpu(cpu, affine_span(p))))
		return cpu;

	return affine_cpu_on(p, home);
}

int select_task_rq_affine(struct task_struct *p, int prev_cpu, int wake_flags)
{
	int home = affine_home(p), this_cpu = smp_processor_id();
	bool attract = affine_tunable(attract);
	int cpu, idle, reach;

	if (!sched_affine_active(p) || home == NUMA_NO_NODE || (wake_flags & WF_CURRENT_CPU) ||
	    (!attract && (wake_flags & WF_TTWU)))
		return select_task_rq_fair(p, prev_cpu, wake_flags);

	if (wake_flags & WF_TTWU)
		affine_note_wakeup(p);

	cpu = affine_target(p, home, prev_cpu);
	if (cpu >= nr_cpu_ids)
		return select_task_rq_fair(p, prev_cpu, wake_flags);

	if ((wake_flags & WF_EXEC) && cpu == this_cpu && affine_hands_over(p, wake_flags))
		return cpu;

	cpu = select_task_rq_fair(p, cpu, wake_flags | WF_NODE);
	if (choose_idle_cpu(cpu, p))
		return cpu;

	guard(rcu)();

	/* Fair has searched one cache of the home, and perhaps not all of that. */
	reach = affine_reach();
	if (cpu_to_node(this_cpu) == home && cpumask_test_cpu(this_cpu, p->cpus_ptr) &&
	    (cpu == this_cpu || !(wake_flags & WF_TTWU)) && affine_hands_over(p, wake_flags)) {
		cpu = this_cpu;
		reach = LOCAL_DISTANCE + 1;
	}

	/* A guest prefers its own warm CPU, and gives that up only for a nearer one. */
	if (cpu_to_node(prev_cpu) != home && reach == INT_MAX &&
	    cpumask_test_cpu(prev_cpu, p->cpus_ptr)) {
		struct rq *rq = cpu_rq(prev_cpu);

		if (wake_flags & WF_TTWU ? affine_cpu_free(p, prev_cpu) :
		    (wake_flags & WF_EXEC) && affine_hands_over(p, wake_flags)) {
			cpu = prev_cpu;
			reach = node_distance(home, cpu_to_node(prev_cpu));
		} else if ((wake_flags & WF_TTWU) && affine_rq_only_fair(rq) &&
			   affine_evens_out(p, affine_rq_weight(cpu_rq(cpu)), rq)) {
			cpu = prev_cpu;
		}
	}

	idle = affine_find_idle(p, home, reach);
	return idle >= 0 ? idle : cpu;
}

/* Have remote CPUs been asking for @p for as long as the operator wants? */
static bool affine_may_steal(struct task_struct *p)
{
	unsigned long delay = msecs_to_jiffies(affine_tunable(steal_delay_ms));
	struct sched_affine_entity *ae = p->affine;
	unsigned long mark = p->nvcsw + ae->arrived;

	if (!delay)
		return true;

	/* The wait starts again after a sleep, a change of node, or long without a request. */
	if (ae->wanted_mark != mark || jiffies - ae->wanted_since > delay + 2 * HZ) {
		ae->wanted_mark = mark;
		ae->wanted_since = jiffies;
	}

	return jiffies - ae->wanted_since >= delay;
}

/* Fair tries harder after a failure, which tasks of its own class on @src may depend on. */
static enum affine_pull affine_refuse(struct rq *src)
{
	int left = AFFINE_RQ_TASKS;
	struct task_struct *p;

	list_for_each_entry_reverse(p, &src->cfs_tasks, se.group_node) {
		if (!is_affine_class(p->sched_class) && !task_on_cpu(src, p))
			return AFFINE_PULL_SKIP;
		if (!--left)
			break;
	}

	return AFFINE_PULL_REFUSE;
}

/* Borrowing is left to fair's balancer, which already knows when a CPU has nothing to do. */
enum affine_pull __sched_affine_can_pull(struct task_struct *p, struct rq *src, struct rq *dst)
{
	int from = cpu_to_node(cpu_of(src)), to = cpu_to_node(cpu_of(dst));
	bool attract = affine_tunable(attract), busy = READ_ONCE(dst->nr_running);
	int home = affine_home(p);
	bool leaves = from == home;

	lockdep_assert_rq_held(src);

	if (from == to || (!leaves && to != home))
		return AFFINE_PULL_ANY;

	/* Two tasks against one is no imbalance that a move can mend. */
	if (attract && busy && affine_rq_only_fair(src) &&
	    !affine_evens_out(p, affine_rq_weight(src), dst))
		return affine_refuse(src);

	if (leaves && !affine_may_steal(p))
		return affine_refuse(src);

	if (!attract)
		return AFFINE_PULL_ANY;

	return leaves && busy ? AFFINE_PULL_HOT : AFFINE_PULL_ALLOW;
}

bool __sched_affine_holds(struct task_struct *p, int cpu)
{
	int home = affine_home(p);

	return affine_tunable(attract) && task_node(p) == home && cpu_to_node(cpu) != home;
}

bool __sched_affine_allows_llc(struct task_struct *p, int cpu)
{
	int home = affine_home(p);

	return task_node(p) == home && cpu_to_node(cpu) == home;
}
