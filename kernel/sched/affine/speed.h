/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _KERNEL_SCHED_AFFINE_SPEED_H
#define _KERNEL_SCHED_AFFINE_SPEED_H

#include "task.h"

bool affine_speed_turn_due(struct task_struct *p);
bool affine_rotate_speed(struct task_struct *p);

#endif /* _KERNEL_SCHED_AFFINE_SPEED_H */
