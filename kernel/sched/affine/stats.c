// SPDX-License-Identifier: GPL-2.0
/*
 * Run time by node, event counts and tracepoints. No decision depends on them.
 */
#include "stats.h"

#define CREATE_TRACE_POINTS
#include <trace/events/sched_affine.h>

/* For each node, by the CPU that saw the event. */
static struct affine_stats __percpu **affine_stats __ro_after_init;

const char * const affine_why_names[] = {
	[AFFINE_WHY_RUNNING]	= "running",
	[AFFINE_WHY_NAMED]	= "named",
	[AFFINE_WHY_INHERITED]	= "inherited",
	[AFFINE_WHY_SCRIPT]	= "script",
	[AFFINE_WHY_FORK]	= "fork",
	[AFFINE_WHY_THREAD]	= "thread",
	[AFFINE_WHY_EXEC]	= "exec",
	[AFFINE_WHY_AFFINITY]	= "affinity",
	[AFFINE_WHY_MEMPOLICY]	= "mempolicy",
	[AFFINE_WHY_BALANCE]	= "balance",
	[AFFINE_WHY_PROCESS]	= "process",
	[AFFINE_WHY_MEMORY]	= "memory",
	[AFFINE_WHY_TALK]	= "talk",
};

static const char * const affine_move_names[] = {
	[AFFINE_MOVE_WAKEUP]	= "wakeup",
	[AFFINE_MOVE_EXEC]	= "exec",
	[AFFINE_MOVE_AFFINITY]	= "affinity",
	[AFFINE_MOVE_LOAD]	= "load",
	[AFFINE_MOVE_ROOM]	= "room",
	[AFFINE_MOVE_SWAP]	= "swap",
	[AFFINE_MOVE_TURN]	= "turn",
};

/* Add up the run time of @p so far, before that is read or its node or its home changes. */
void affine_account(struct task_struct *p)
{
	struct sched_affine_entity *ae = p->affine;
	u64 delta = p->se.sum_exec_runtime - ae->accounted;

	lockdep_assert(lockdep_is_held(&p->pi_lock) || lockdep_is_held(__rq_lockp(task_rq(p))));

	ae->accounted += delta;
	if (ae->home == NUMA_NO_NODE)
		return;

	ae->runtime[task_node(p)] += delta;
	if (task_node(p) != ae->home)
		ae->away += delta;
}

static void affine_count(enum affine_stat stat, int from, int to)
{
	if (from != NUMA_NO_NODE)
		this_cpu_inc(affine_stats[from]->out[stat]);
	this_cpu_inc(affine_stats[to]->in[stat]);
}

void affine_report_home(struct task_struct *p, int from, int to, enum affine_why why)
{
	enum affine_stat stat = AFFINE_STAT_OTHER;

	if (from == NUMA_NO_NODE || why == AFFINE_WHY_EXEC || why == AFFINE_WHY_FORK) {
		affine_count(AFFINE_STAT_PLACE, from, to);
		trace_sched_affine_place(p, from, to, affine_why_names[why]);
		return;
	}

	if (from == to)
		return;

	if (why == AFFINE_WHY_BALANCE)
		stat = AFFINE_STAT_BALANCE;
	else if (why == AFFINE_WHY_MEMORY)
		stat = AFFINE_STAT_MEMORY;
	else if (why == AFFINE_WHY_TALK)
		stat = AFFINE_STAT_TALK;

	affine_count(stat, from, to);
	trace_sched_affine_rehome(p, from, to, affine_why_names[why]);
}

static enum affine_move affine_move_reason(struct task_struct *p)
{
	enum affine_move move = READ_ONCE(p->affine->move);

	if (!cpumask_test_cpu(task_cpu(p), &p->cpus_mask) || !cpu_active(task_cpu(p)))
		return AFFINE_MOVE_AFFINITY;
	if (!task_on_rq_migrating(p))
		return AFFINE_MOVE_WAKEUP;
	if (move != AFFINE_MOVE_NONE)
		return move;

	return p->in_execve ? AFFINE_MOVE_EXEC : AFFINE_MOVE_LOAD;
}

void affine_report_move(struct task_struct *p, int new_cpu)
{
	int from = task_node(p), to = cpu_to_node(new_cpu), home = p->affine->home;
	enum affine_move move = affine_move_reason(p);
	const char *reason = affine_move_names[move];

	if (move == AFFINE_MOVE_TURN) {
		affine_count(AFFINE_STAT_ROTATE, from, to);
		trace_sched_affine_rotate(p, home, new_cpu, reason);
	} else if (from != to && to == home) {
		affine_count(AFFINE_STAT_RETURN, from, to);
		trace_sched_affine_return(p, home, new_cpu, reason);
	} else if (from != to) {
		affine_count(AFFINE_STAT_BORROW, from, to);
		trace_sched_affine_borrow(p, home, new_cpu, reason);
	}
}

/* A batch of pages has been migrated to @node for @p. */
void affine_report_pages(struct task_struct *p, int node, unsigned long moved,
			 unsigned long failed)
{
	WRITE_ONCE(p->affine->pages_moved, p->affine->pages_moved + moved);
	this_cpu_add(affine_stats[node]->pages_in, moved);
	trace_sched_affine_pages(p, node, moved, failed,
				 affine_why_names[READ_ONCE(p->affine->why)]);
}

void affine_stats_read(int node, struct affine_stats *sum)
{
	int cpu;

	*sum = (struct affine_stats){};

	for_each_possible_cpu(cpu) {
		struct affine_stats *stats = per_cpu_ptr(affine_stats[node], cpu);

		for (int i = 0; i < AFFINE_NR_STATS; i++) {
			sum->in[i] += READ_ONCE(stats->in[i]);
			sum->out[i] += READ_ONCE(stats->out[i]);
		}
		sum->pages_in += READ_ONCE(stats->pages_in);
	}
}

static int __init affine_stats_init(void)
{
	int node;

	affine_stats = kcalloc(nr_node_ids, sizeof(*affine_stats), GFP_KERNEL | __GFP_NOFAIL);

	for_each_node(node) {
		affine_stats[node] = alloc_percpu(struct affine_stats);
		if (!affine_stats[node])
			panic("sched_affine: no memory for the counters of node %d\n", node);
	}

	return 0;
}
core_initcall(affine_stats_init);
