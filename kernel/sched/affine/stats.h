/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _KERNEL_SCHED_AFFINE_STATS_H
#define _KERNEL_SCHED_AFFINE_STATS_H

#include "task.h"

/* The kinds of move that /proc/sched_affine counts. */
enum affine_stat {
	AFFINE_STAT_PLACE,
	AFFINE_STAT_BALANCE,
	AFFINE_STAT_MEMORY,
	AFFINE_STAT_TALK,
	AFFINE_STAT_OTHER,
	AFFINE_STAT_BORROW,
	AFFINE_STAT_RETURN,
	AFFINE_STAT_ROTATE,
	AFFINE_NR_STATS,
};

struct affine_stats {
	unsigned long		in[AFFINE_NR_STATS];
	unsigned long		out[AFFINE_NR_STATS];
	unsigned long		pages_in;
};

extern const char * const affine_why_names[];

void affine_account(struct task_struct *p);
void affine_report_home(struct task_struct *p, int from, int to, enum affine_why why);
void affine_report_move(struct task_struct *p, int new_cpu);
void affine_report_pages(struct task_struct *p, int node, unsigned long moved,
			 unsigned long failed);
void affine_stats_read(int node, struct affine_stats *sum);

#endif /* _KERNEL_SCHED_AFFINE_STATS_H */
