/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _KERNEL_SCHED_AFFINE_ATTR_H
#define _KERNEL_SCHED_AFFINE_ATTR_H

#include "task.h"

int affine_entity_attach(struct task_struct *p);

#endif /* _KERNEL_SCHED_AFFINE_ATTR_H */
