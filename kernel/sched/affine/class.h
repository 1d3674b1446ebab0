/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _KERNEL_SCHED_AFFINE_CLASS_H
#define _KERNEL_SCHED_AFFINE_CLASS_H

#include "task.h"

struct sched_affine_entity *affine_entity_alloc(struct task_struct *p);
void affine_drop_home(struct task_struct *p);

#endif /* _KERNEL_SCHED_AFFINE_CLASS_H */
