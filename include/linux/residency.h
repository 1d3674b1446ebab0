/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Finding and moving a process's private pages, in steps of bounded cost.
 */
#ifndef _LINUX_RESIDENCY_H
#define _LINUX_RESIDENCY_H

#include <linux/types.h>

struct mm_struct;

typedef void (*residency_count_t)(void *data, int node, unsigned long pages);

bool residency_sample(struct mm_struct *mm, unsigned long *cursor, residency_count_t count,
		      void *data);

/**
 * struct residency_pull - One step of moving pages; all counts are in pages
 * @node: where to
 * @batch: stop after this many; a large folio may overshoot it
 * @present: returns those that were on @node already
 * @left: returns those that must stay where they are
 * @moved: returns those that were moved
 * @failed: returns those that were busy, or for which @node had no room
 */
struct residency_pull {
	int		node;
	unsigned long	batch;
	unsigned long	present;
	unsigned long	left;
	unsigned long	moved;
	unsigned long	failed;
};

int residency_pull(struct mm_struct *mm, unsigned long *cursor, struct residency_pull *pull);

#endif /* _LINUX_RESIDENCY_H */
