/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The decisions of the affine class, as functions of plain numbers.
 */
#ifndef _KERNEL_SCHED_AFFINE_DECIDE_H
#define _KERNEL_SCHED_AFFINE_DECIDE_H

#include <linux/types.h>

/* One task that is always runnable; also the weight of nice 0. */
#define AFFINE_TASK		1024UL

/* Differences below this are noise. */
#define AFFINE_SLACK		(AFFINE_TASK / 4)

/**
 * struct affine_demand - What some tasks ask of the CPUs
 * @busy: the sum of their runnable fractions, in units of AFFINE_TASK
 * @load: the same, with each task scaled by its weight
 */
struct affine_demand {
	unsigned long		busy;
	unsigned long		load;
};

/**
 * struct affine_view - A pool as one task sees it
 * @demand: of the tasks whose home it is, and of other classes' tasks on it
 * @cpus: how many of its CPUs the task may use, at least 1
 * @cores: how many cores those are, at least 1
 * @capacity: what real-time tasks and interrupts leave of them, at least 1
 * @has_memory: the node has memory, and the task may use it
 * @spare_pages: memory that the task could take; 0 if the node is short of it
 * @free_pages: memory that pages could be moved into, which page cache is not
 */
struct affine_view {
	struct affine_demand	demand;
	unsigned int		cpus;
	unsigned int		cores;
	unsigned long		capacity;
	bool			has_memory;
	unsigned long		spare_pages;
	unsigned long		free_pages;
};

void affine_demand_add(struct affine_demand *sum, const struct affine_demand *d);
void affine_demand_sub(struct affine_demand *sum, const struct affine_demand *d);

bool affine_fits(const struct affine_view *pool, unsigned long busy, unsigned int cpus);
bool affine_exceeds(const struct affine_view *a, const struct affine_view *b, unsigned int pct);
int affine_compare_memory(const struct affine_view *a, const struct affine_view *b);
int affine_compare(const struct affine_view *a, const struct affine_view *b,
		   const struct affine_demand *unit);

bool affine_crowded(const struct affine_view *pool);
bool affine_should_move(const struct affine_view *src, const struct affine_view *dst,
			const struct affine_demand *unit, unsigned long pages, unsigned int pct);

/**
 * struct affine_vote - A weighted Boyer-Moore majority vote over nodes
 * @node: the only node that can have a majority; valid if @lead is not 0
 * @lead: the weight of its votes that other votes have not cancelled
 * @total: the weight of all votes
 */
struct affine_vote {
	int			node;
	unsigned long		lead;
	unsigned long		total;
};

void affine_vote_cast(struct affine_vote *vote, int node, unsigned long weight);
int affine_vote_winner(const struct affine_vote *vote, unsigned long quorum);

/* See the state diagram in memory.c. */
enum affine_mem_state {
	AFFINE_MEM_SETTLED,
	AFFINE_MEM_MIGRATING,
	AFFINE_MEM_COOLING,
};

enum affine_mem_event {
	AFFINE_MEM_REHOMED,
	AFFINE_MEM_FOLLOWED,
	AFFINE_MEM_STOPPED,
	AFFINE_MEM_COOLED,
	AFFINE_MEM_RESUMED,
};

enum affine_mem_state affine_mem_next(enum affine_mem_state state, enum affine_mem_event event);
bool affine_should_follow(const struct affine_view *home, const struct affine_view *dst,
			  const struct affine_demand *unit, unsigned int pct);

unsigned long affine_remote_cost(unsigned long time, int distance);
long affine_lag_update(long lag, unsigned long runnable, unsigned long served,
		       unsigned long weight);

#define AFFINE_TALLY_SLOTS	8

/**
 * struct affine_tally - The tasks with which a task has exchanged wakeups of late
 * @wakeups: how many there were
 * @node: the home of the last partner in each slot
 * @votes: for how much that partner counts
 */
struct affine_tally {
	unsigned int		wakeups;
	s16			node[AFFINE_TALLY_SLOTS];
	u8			votes[AFFINE_TALLY_SLOTS];
};

void affine_tally_add(struct affine_tally *tally, unsigned int pid, int node);
unsigned int affine_tally_votes(const struct affine_tally *tally, int node);
void affine_tally_fade(struct affine_tally *tally);
u64 affine_pull_of(const struct affine_view *pool, const struct affine_demand *unit,
		   unsigned int votes);
bool affine_should_gather(const struct affine_view *home, const struct affine_view *dst,
			  const struct affine_demand *unit, unsigned int pct);

#endif /* _KERNEL_SCHED_AFFINE_DECIDE_H */
