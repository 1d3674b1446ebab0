/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _KERNEL_SCHED_AFFINE_PLACE_H
#define _KERNEL_SCHED_AFFINE_PLACE_H

#include "task.h"

void affine_place_launcher(void);
void affine_place_child(struct task_struct *p);
void affine_place_exit(struct task_struct *p);
void affine_place_again(struct task_struct *p, bool exec);

#endif /* _KERNEL_SCHED_AFFINE_PLACE_H */
