/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _KERNEL_SCHED_AFFINE_SHARE_H
#define _KERNEL_SCHED_AFFINE_SHARE_H

#include "group.h"

/* The other processes that map some memory, as one of its tasks sees them. */
struct affine_sharers {
	struct task_struct	*task;		/* that task */
	unsigned int		cookie;		/* see sched_affine_entity::seen */
	unsigned int		nr;		/* their threads, once for each VMA */
	unsigned int		visits;		/* the VMAs and threads that were looked at */
	int			cores;		/* of its home */
	long			runnable;	/* their demand, and that of its process */
	bool			foreign;	/* one can never be in its group */
	bool			unknown;	/* the tasks of an address space were not found */
	bool			apart;		/* one is in another group */
	bool			fixed;		/* all have one home, and it is fixed */
};

/* Returns false to end the walk. It is called under RCU. */
typedef bool (*affine_sharer_t)(struct task_struct *t, void *data);

bool affine_is_segment(struct vm_area_struct *vma);
bool affine_inherits_segment(struct task_struct *p);
bool affine_same_owner(struct task_struct *p, struct task_struct *t);
void affine_find_sharers(struct task_struct *p, struct vm_area_struct *vma, bool anon,
			 struct affine_sharers *s);
void affine_visit_sharers(struct task_struct *p, struct vm_area_struct *vma, bool anon,
			  affine_sharer_t fn, void *data);
bool affine_join_sharer(struct task_struct *t, struct affine_group *g);

/* Does a node have room for them all? Those with one fixed home have no other. */
static inline bool affine_sharers_fit(const struct affine_sharers *s)
{
	return s->fixed || affine_fits(s->runnable, s->cores);
}

#endif /* _KERNEL_SCHED_AFFINE_SHARE_H */
