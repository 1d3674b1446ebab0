/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _KERNEL_SCHED_AFFINE_SAMPLE_H
#define _KERNEL_SCHED_AFFINE_SAMPLE_H

#include <linux/residency.h>

#include "task.h"

/*
 * Where the pages of a process are. A page that it shares counts in part, so that the sum
 * for a group is right. Pages on a slower tier, and those of too many sharers, are left out.
 */
struct affine_sample {
	/* The walk under way, which may also be a migration. Its sums are weights. */
	struct residency_walk	walk;
	struct task_struct	*task;		/* the thread for which a step is taken */
	int			home;		/* of the process, or NUMA_NO_NODE */
	bool			migrating;
	struct {
		u64		hugetlb;
		u64		inherited;	/* on other nodes than walk.node */
		bool		demoted;
		bool		shares;
	} found;

	/* The result of the last walk: */
	bool			valid;
	unsigned long		pages;
	unsigned long		anon_rss;	/* MM_ANONPAGES at that time */
	unsigned long		rss;		/* residency_rss() at that time */
	long			movable;	/* the share that could be migrated */
	long			stuck;		/* the share that could not */
	long			placed;		/* the share on walk.node, of the inherited too */
	bool			astray;		/* so many are elsewhere that it matters */
	bool			demoted;	/* some are on a slower tier */
	unsigned long		hugetlb;	/* how many of the pages are from hstate */
	struct hstate		*hstate;

	/* An address in a segment whose sharers belong in one group and are not, or 0. */
	unsigned long		segment;

	/* Indexed by node id. The shares are of pages. */
	struct affine_sample_node {
		u64		found_movable;
		u64		found_stuck;
		long		movable;
		long		stuck;
	} *nodes;
};

void affine_sample_init(struct affine_sample *s, struct affine_sample_node *nodes);
void affine_sample_restart(struct affine_sample *s, int node, bool migrating);
void affine_sample_finish(struct affine_sample *s, struct mm_struct *mm);
bool affine_sample_steps(struct affine_sample *s, struct mm_struct *mm, int steps);
int affine_locate_memory(struct task_struct *p, bool wait);

#endif /* _KERNEL_SCHED_AFFINE_SAMPLE_H */
