/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _KERNEL_SCHED_AFFINE_COPY_H
#define _KERNEL_SCHED_AFFINE_COPY_H

#include "memory.h"

void affine_copy_start(struct task_struct *p, struct sched_affine_mm *am);
void affine_watch_init(struct sched_affine_entity *ae);
void affine_watch(struct task_struct *p);
void affine_watch_moved(struct task_struct *t);
void affine_watch_exit(struct task_struct *p);

#endif /* _KERNEL_SCHED_AFFINE_COPY_H */
