/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _KERNEL_SCHED_AFFINE_TASK_H
#define _KERNEL_SCHED_AFFINE_TASK_H

#include <linux/sched/signal.h>

#include "../sched.h"
#include "cost.h"

/* Why a task has its home. It is reported, and no decision reads it. */
enum affine_why {
	AFFINE_WHY_RUNNING,
	AFFINE_WHY_NAMED,
	AFFINE_WHY_INHERITED,
	AFFINE_WHY_SCRIPT,
	AFFINE_WHY_FORK,
	AFFINE_WHY_THREAD,
	AFFINE_WHY_EXEC,
	AFFINE_WHY_AFFINITY,
	AFFINE_WHY_MEMPOLICY,
	AFFINE_WHY_BALANCE,
	AFFINE_WHY_PROCESS,
	AFFINE_WHY_MEMORY,
	AFFINE_WHY_TALK,
};

/* Why a task changes CPU. It is reported, and no decision reads it. */
enum affine_move {
	AFFINE_MOVE_NONE,
	AFFINE_MOVE_WAKEUP,
	AFFINE_MOVE_EXEC,
	AFFINE_MOVE_AFFINITY,
	AFFINE_MOVE_LOAD,
	AFFINE_MOVE_ROOM,
	AFFINE_MOVE_SWAP,
	AFFINE_MOVE_TURN,
};

/**
 * struct affine_correction - What a task adds to the pools' PELT sums; see pool.c
 * @time: local_clock() when it was added, from which it decays
 * @home: the pool to which @young and @remote were added
 * @node: the pool from which @remote was taken
 * @young: the demand that a newly placed task has not yet shown
 * @remote: the demand of a task that is queued on another node than its home
 */
struct affine_correction {
	u64			time;
	int			home;
	int			node;
	struct affine_demand	young;
	struct affine_demand	remote;
};

/* A task that this one has woken or been woken by; see partner.c. */
struct affine_partner {
	pid_t			pid;
	int			wakeups;
};

/**
 * struct affine_ties - Where a task's wakeup partners are, as shares of its run time
 * @group: in its own group
 * @home: in other groups with the same home
 * @other: on @node
 * @node: the other home with the largest share, or NUMA_NO_NODE
 */
struct affine_ties {
	long			group;
	long			home;
	long			other;
	int			node;
};

/**
 * struct sched_affine_entity - A task's state in the class
 * @task: the task
 * @home: its home, or NUMA_NO_NODE under another policy and after exit
 * @fixed: the kernel must not change @home
 * @named: the user chose @home
 * @together: SCHED_HOME_TOGETHER is set
 * @rehomed: its pages should follow @home, and its process does not know yet
 * @why: why that is its home
 * @home_changes: how often it has changed
 * @partners: see partner.c
 * @new_partner: one has been added since the last pass
 * @active: jiffies at its last wakeup or tick
 * @correction: see pool.c
 * @group: its group; NULL for a moment while that changes, or for lack of memory
 * @group_node: in the group's list of members
 * @declared: under @together, the group that it returns to when there is room
 * @with_threads: it is in @group because another thread of its process is
 * @depth: how many members of @group are its ancestors
 * @counted: the sum_exec_runtime that @group knows of
 * @command: it was started as the next command of a script
 * @pipelines: it has run two short commands at a time
 * @placed: it need not be placed at an exec before these jiffies
 * @work: runs on the way to user space, to do what the tick must not
 * @last_work: sum_exec_runtime when @work last ran
 * @period: the run time after which @work is due again
 * @last_pass: sum_exec_runtime when its home was last looked at
 * @next_scan: jiffies when it next considers all nodes for itself alone
 * @rent: for leaving its group
 * @ties: its partners, as of the last pass
 * @pages: its share of its process's memory, as of the last pass
 * @spills: its group has too many runnable tasks for its home
 * @pages_moved: pages that it has migrated to its home
 * @arrived: the sum_exec_runtime at which it came to the node that it is on
 * @move: why the class is moving it just now
 * @wanted_since: jiffies when a remote CPU first asked for it in vain
 * @wanted_mark: its count of sleeps, plus @arrived, at that time
 * @deficit: the service that it has lost, in us at nice 0; see rotate.c
 * @remote_deficit: the part of its time that running away from home would lose, in us
 * @cpu_bound: it has not slept or been throttled between its last two ticks
 * @last_turn: sum_exec_runtime at its last attempt at a turn
 * @uneven: that attempt has found a less loaded CPU
 * @tick_clock: rq clock at its last tick
 * @tick_runtime: sum_exec_runtime at its last tick
 * @tick_breaks: see affine_breaks(); at its last tick
 * @accounted: the sum_exec_runtime up to which @away and @runtime are filled in
 * @away: run time on other nodes than its home at the time, in ns
 * @runtime: run time on each node, in ns
 *
 * Allocated when the task first gets the policy, and freed with the task. Whoever
 * reads a field without the lock that is named below uses it as a hint.
 */
struct sched_affine_entity {
	struct task_struct	*task;

	/* Under task_rq_lock(): */
	int			home;
	bool			fixed;
	bool			named;
	bool			together;
	bool			rehomed;
	enum affine_why		why;
	unsigned long		home_changes;

	/* By the task, or by its waker while it is off the CPU: */
	struct affine_partner	partners[AFFINE_SCAN_TASKS];
	bool			new_partner;
	unsigned long		active;

	/* Under its rq->lock: */
	struct affine_correction correction;

	/* Under task_lock(); @group_node and @counted also under the group's lock: */
	struct affine_group __rcu *group;
	struct list_head	group_node;
	struct affine_group __rcu *declared;
	bool			with_threads;
	unsigned int		depth;
	u64			counted;

	/* By the task itself, or by its parent before it runs: */
	bool			command;
	bool			pipelines;
	unsigned long		placed;
	struct callback_head	work;
	u64			last_work;
	u64			period;
	u64			last_pass;
	unsigned long		next_scan;
	struct affine_rent	rent;
	struct affine_ties	ties;
	unsigned long		pages;
	bool			spills;
	unsigned long		pages_moved;

	/* Under the lock that set_task_cpu() needs; @move by whoever is about to call it: */
	u64			arrived;
	enum affine_move	move;

	/* Under its rq->lock: */
	unsigned long		wanted_since;
	unsigned long		wanted_mark;
	long			deficit;
	long			remote_deficit;
	bool			cpu_bound;
	u64			last_turn;
	bool			uneven;
	u64			tick_clock;
	u64			tick_runtime;
	u64			tick_breaks;

	/* Under the lock that set_task_cpu() needs: */
	u64			accounted;
	u64			away;
	u64			runtime[];
};

/* The state of @p if it is in the class and has a home. For another task, hold RCU. */
static inline struct sched_affine_entity *affine_of(struct task_struct *p)
{
	struct sched_affine_entity *ae = READ_ONCE(p->affine);

	return ae && READ_ONCE(ae->home) != NUMA_NO_NODE ? ae : NULL;
}

static inline int affine_home(struct task_struct *p)
{
	struct sched_affine_entity *ae = READ_ONCE(p->affine);

	return ae ? READ_ONCE(ae->home) : NUMA_NO_NODE;
}

static inline int affine_nr_threads(struct task_struct *p)
{
	/* Without the siglock this is a hint. */
	return max(data_race(get_nr_threads(p)), 1);
}

/* Do homes count for @p, whichever class runs it for the moment? */
static inline bool affine_applies(struct task_struct *p)
{
	return sched_affine_active(p) && !scx_switched_all();
}

/* The weight of @p on its runqueue, with that of its cgroups factored in. */
static inline unsigned long affine_weight(struct task_struct *p)
{
	return max(scale_load_down(READ_ONCE(p->se.h_load.weight)), 1UL);
}

/* Does most of the run time of @p depend on partners? */
static inline bool affine_has_partners(struct task_struct *p)
{
	struct affine_ties *ties = &p->affine->ties;

	return READ_ONCE(ties->other) + READ_ONCE(ties->home) + READ_ONCE(ties->group) >
	       AFFINE_ONE / 2;
}

/* Do the partners of @p on another node outweigh those at its home? */
static inline bool affine_partners_elsewhere(struct task_struct *p)
{
	struct affine_ties *ties = &p->affine->ties;

	return affine_has_partners(p) &&
	       READ_ONCE(ties->other) > READ_ONCE(ties->home) + READ_ONCE(ties->group);
}

const struct cpumask *affine_span(struct task_struct *p);
int affine_cpu_on(struct task_struct *p, int node);
bool affine_eligible(struct task_struct *p, int node);
bool affine_may_allocate(struct task_struct *p, int node);
int affine_memory_node(struct task_struct *p, int home);

static inline bool affine_can_run_on(struct task_struct *p, int node)
{
	return affine_cpu_on(p, node) < nr_cpu_ids;
}

#endif /* _KERNEL_SCHED_AFFINE_TASK_H */
