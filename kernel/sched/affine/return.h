/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _KERNEL_SCHED_AFFINE_RETURN_H
#define _KERNEL_SCHED_AFFINE_RETURN_H

#include "task.h"

void affine_return(struct task_struct *p);

/* Has @p run for less than one pass on the node where it is? */
static inline bool affine_just_arrived(struct task_struct *p)
{
	return READ_ONCE(p->se.sum_exec_runtime) - READ_ONCE(p->affine->arrived) < AFFINE_PASS_NS;
}

#endif /* _KERNEL_SCHED_AFFINE_RETURN_H */
