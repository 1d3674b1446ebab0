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

/* A change of home. It is reported, and no decision reads it. */
struct affine_change {
	u64			time;	/* in jiffies */
	int			from;
	int			to;
	enum affine_why		why;
};

/* What a task adds to the pools' PELT sums; see pool.c. */
struct affine_correction {
	u64			time;	/* local_clock() from which it decays */
	int			home;	/* the pool to which both demands were added */
	int			node;	/* the pool from which remote was taken */
	struct affine_demand	young;	/* assumed demand of a new task, less its PELT */
	struct affine_demand	remote;	/* its demand, if it is queued away from home */
};

/* A task that this one has woken or been woken by; see partner.c. */
struct affine_partner {
	pid_t			pid;
	int			wakeups;
};

/* Where a task's wakeup partners are, as shares of its run time. */
struct affine_ties {
	long			group;	/* in its own group */
	long			home;	/* in other groups with the same home */
	long			other;	/* on node */
	int			node;	/* the other home with most, or NUMA_NO_NODE */
};

/*
 * A task's state in the class. It is allocated when the task first gets the policy, and
 * freed with the task. A field that is read without its lock is a hint. Times of type
 * u64 are values of sum_exec_runtime, unless they say otherwise.
 */
struct sched_affine_entity {
	struct task_struct	*task;
	unsigned int		generation;	/* its creator's plus one; never changes */
	int			former_policy;	/* before SCHED_AFFINE; only reported */

	/* By the writer of kernel.sched_affine_all: */
	int			found_node;	/* where the memory of its process was */

	/* Under task_rq_lock(): */
	int			home;		/* NUMA_NO_NODE under another policy */
	bool			has_policy;	/* SCHED_AFFINE, and is not just adopted */
	bool			fixed;		/* SCHED_HOME_FIXED */
	bool			named;		/* the user chose the home */
	bool			together;	/* SCHED_HOME_TOGETHER */
	bool			rehomed;	/* memory.c has not seen the new home yet */
	enum affine_why		why;
	unsigned long		home_changes;
	struct affine_change	last_change;	/* if there has been one */

	/* By the task, or by its waker while it is off the CPU: */
	struct affine_partner	partners[AFFINE_SCAN_TASKS];
	bool			new_partner;	/* since the last pass */
	unsigned long		active;		/* jiffies at its last wakeup or tick */

	/* Under its rq->lock: */
	struct affine_correction correction;

	/* Under task_lock(); group_node and counted also under the group's lock: */
	struct affine_group __rcu *group;	/* NULL while it changes, or after ENOMEM */
	struct list_head	group_node;
	struct affine_group __rcu *declared;	/* the group of SCHED_HOME_TOGETHER */
	bool			with_threads;	/* grouped with a thread of its process */
	bool			with_sharers;	/* grouped because of shared memory */
	unsigned int		depth;		/* how many members are its ancestors */
	u64			counted;	/* what affine_group::ran includes */

	/* By the task itself, by its parent before it runs, or by one of its children: */
	bool			command;	/* started as the next command of a script */
	bool			has_forked;
	bool			starts_jobs;	/* its next child is placed by itself */
	bool			pipelines;	/* it has run two short commands at a time */
	unsigned long		placed;		/* jiffies until which an exec keeps the home */
	struct callback_head	work;		/* does what the tick must not */
	u64			last_work;
	u64			period;		/* of the work, in ns of run time */
	u64			last_pass;
	unsigned long		speed_seen;	/* speed_since at its last look for a turn */
	u64			last_command;	/* when it started one as a script, or 0 */
	unsigned long		next_scan;	/* jiffies when it next considers all nodes */
	struct affine_rent	rent;		/* for leaving its group */
	struct affine_ties	ties;
	unsigned long		pages;		/* its share of the process; any thread writes */
	unsigned long		shmem_pages;	/* mapped when it first forked a sharer */
	bool			oversized;	/* its group needs more CPUs than its home has */

	/* By whoever works on its memory: */
	unsigned long		pages_moved;
	unsigned int		seen;		/* the last walk over sharers that counted it */
	struct delayed_work	watch;		/* see copy.c */
	unsigned long		watch_start;	/* jiffies when that began */
	unsigned long		last_watch;	/* jiffies at its last look */

	/* Under the lock that set_task_cpu() needs; move by whoever is about to call it: */
	u64			arrived;	/* on the node where it is */
	enum affine_move	move;

	/* Under its rq->lock: */
	unsigned long		wanted_since;	/* jiffies when a remote CPU was first refused */
	unsigned long		wanted_mark;	/* nvcsw + arrived at that time */
	bool			cpu_bound;	/* no sleep or throttling between two ticks */
	u64			tick_breaks;	/* affine_breaks() at its last tick */
	long			deficit;	/* service lost, in us at nice 0; see deficit.c */
	long			remote_deficit;	/* time lost by running away from home, in us */
	unsigned long		last_break;	/* jiffies when it last was not */
	u64			last_turn;	/* its last attempt at a turn */
	bool			uneven;		/* that attempt found a less loaded CPU */
	u64			tick_clock;	/* rq clock at its last tick */
	u64			tick_runtime;
	unsigned long		speed;		/* affine_cpu_speed() at that tick */
	unsigned long		speed_since;	/* jiffies since when, without a break */
	unsigned long		slowed;		/* us lost to slow CPUs; see speed.c */

	/* Under the lock that set_task_cpu() needs: */
	u64			accounted;	/* what the next two include */
	u64			away;		/* ns of run time away from home */
	u64			runtime[];	/* ns of run time on each node */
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

/* Unlike get_nr_threads(), this leaves out a leader that has exited. */
static inline int affine_nr_threads(struct task_struct *p)
{
	return max(atomic_read(&p->signal->live), 1);
}

static inline bool affine_runnable(struct task_struct *p)
{
	/* Without the runqueue's lock this is a hint. */
	return data_race(task_is_runnable(p));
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
void affine_update_cpu_bound(struct task_struct *p);
bool affine_eligible(struct task_struct *p, int node);
bool affine_may_allocate(struct task_struct *p, int node);
int affine_memory_node(struct task_struct *p, int home);

static inline bool affine_can_run_on(struct task_struct *p, int node)
{
	return affine_cpu_on(p, node) < nr_cpu_ids;
}

#endif /* _KERNEL_SCHED_AFFINE_TASK_H */
