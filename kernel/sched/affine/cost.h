/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _KERNEL_SCHED_AFFINE_COST_H
#define _KERNEL_SCHED_AFFINE_COST_H

#include <linux/sizes.h>
#include <linux/time64.h>
#include <linux/types.h>
#include <asm/page.h>

/* The fixed-point 1: a task that is always runnable, nice 0, a whole share. */
#define AFFINE_ONE		1024L

/* Smaller differences in demand than this are taken for noise in PELT. */
#define AFFINE_SLACK		(AFFINE_ONE / 3)

/*
 * The run time between two looks at a task whose place is in question: half of
 * PELT's half-life, so that a change in load is seen at about the time it shows.
 */
#define AFFINE_PASS_NS		(16 * NSEC_PER_MSEC)

/* The same for any other task. By then PELT has forgotten 90% of the last look. */
#define AFFINE_LONG_PASS_NS	(100 * NSEC_PER_MSEC)

/*
 * About one core's share of a last-level cache. This much memory is no slower on a
 * remote node, and is what a task has to fetch again after a move.
 */
#define AFFINE_CACHE_PAGES	(SZ_2M >> PAGE_SHIFT)

/* Shared memory of less than this holds locks and counters, and is no reason for a group. */
#define AFFINE_SEGMENT_PAGES	(AFFINE_CACHE_PAGES / 8)

/* With this share of its pages at home, a process is reported as settled. */
#define AFFINE_PLACED		(AFFINE_ONE * 9 / 10)

/* The steps of the sample that may be taken at a time: a few passes over a dense process. */
#define AFFINE_SAMPLE_STEPS	32

/* The fraction of a task's time that is taken to depend on the latency of memory. */
#define AFFINE_MEMORY_DIV	2

/* The time to migrate a page until it has been measured: 3.3 GB/s, as on an EPYC 7713. */
#define AFFINE_COPY_NS		(PAGE_SIZE * 3 / 10)

/* A node is short of memory below this fraction of it: it has no room for a task to grow. */
#define AFFINE_RESERVE_DIV	16

/* How many tasks, CPUs or list entries one attempt looks at, and so what it may cost. */
#define AFFINE_SCAN_TASKS	8
#define AFFINE_SCAN_CPUS	16

/* A group is walked under a spinlock. This bounds the time for which it is held. */
#define AFFINE_MAX_MEMBERS	4096

/* Values of kernel.sched_affine_placement; each includes those before it. */
enum affine_placement {
	AFFINE_PLACE_NEVER,
	AFFINE_PLACE_EXEC,
	AFFINE_PLACE_FORK,
	AFFINE_PLACE_THREAD,
};

/* kernel.sched_affine_*; see Documentation/admin-guide/sysctl/kernel.rst. */
struct affine_tunables {
	unsigned int		enabled;
	unsigned int		all;
	unsigned int		placement;
	unsigned int		imbalance_pct;
	unsigned int		attract;
	unsigned int		steal_delay_ms;
	unsigned int		alloc_home;
	unsigned int		balance_interval_ms;
	unsigned int		follow_memory;
	unsigned int		migrate_rate_mb_per_s;
	unsigned int		rotate_lag_ms;
};

extern struct affine_tunables affine_tunables;

#define affine_tunable(name)	READ_ONCE(affine_tunables.name)

/* What some tasks ask of the CPUs. */
struct affine_demand {
	long			runnable;	/* the sum of their shares of time runnable */
	long			load;		/* the same, each scaled by its weight */
};

static inline void affine_demand_add(struct affine_demand *sum, struct affine_demand d, int sign)
{
	sum->runnable += sign * d.runnable;
	sum->load += sign * d.load;
}

/* The tasks that would move: a group, or one member of it. */
struct affine_unit {
	struct affine_demand	demand;
	long			queued;		/* the share of that which they spend waiting */
	unsigned long		pages;
	long			memory_weight;	/* how much they depend on where those are */
	bool			pages_follow;	/* they would be migrated to the new home */
};

/* A node as a unit sees it. */
struct affine_view {
	struct affine_demand	demand;		/* of the other tasks that belong there */
	long			rt_dl;		/* by real-time and deadline tasks */
	int			cpus;		/* that the unit may use, at least 1 */
	int			cores;		/* of those CPUs, at least 1 */
	unsigned long		available;	/* free or clean pages that the unit may use */
	unsigned long		reserve;	/* with fewer, the node is short of memory */
	long			memory;		/* the share of the unit's pages there */
	long			stuck;		/* the part of that which cannot be migrated */
	long			partners;	/* the share of its partners there */
	long			files;		/* at home: its tie to a script's page cache */
};

/* By how much each term of the cost is lower on another node than at home. */
struct affine_gain {
	long			waiting;
	long			memory;
	long			partners;
};

/* What staying has cost so far, in ns, against moving to @node. */
struct affine_rent {
	int			node;
	u64			paid;
};

long affine_decay(long value, u64 ns);
u64 affine_remote_cost(u64 ns, int distance);
unsigned long affine_speed(unsigned long capacity, bool share);
bool affine_fits(long runnable, int cores);
long affine_memory_weight(unsigned long pages);
long affine_competition(const struct affine_view *node, struct affine_demand unit);
long affine_waiting(const struct affine_view *node, struct affine_demand unit);
bool affine_is_queueing(const struct affine_view *home, const struct affine_unit *unit);
long affine_shortage(const struct affine_view *node, unsigned long pages);
long affine_start_cost(const struct affine_view *node, struct affine_demand unit, bool tied,
		       unsigned int pct);
unsigned long affine_pages_to_copy(const struct affine_unit *unit, const struct affine_view *home,
				   const struct affine_view *dst);
long affine_gain(const struct affine_unit *unit, const struct affine_view *home,
		 const struct affine_view *dst, unsigned int pct, struct affine_gain *gain);
long affine_exchange_gain(const struct affine_unit *unit, const struct affine_view *home,
			  const struct affine_view *dst, struct affine_demand other,
			  long other_gain, unsigned int pct);
u64 affine_copy_time(unsigned long pages, unsigned long page_ns, unsigned int mb_per_s);
bool affine_pay_rent(struct affine_rent *rent, int node, long gain, int distance, u64 ns,
		     u64 price);
long affine_deficit(long deficit, unsigned long span, long lost);

#endif /* _KERNEL_SCHED_AFFINE_COST_H */
