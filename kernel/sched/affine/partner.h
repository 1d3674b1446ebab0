/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _KERNEL_SCHED_AFFINE_PARTNER_H
#define _KERNEL_SCHED_AFFINE_PARTNER_H

#include "group.h"

bool affine_note_wakeup(struct task_struct *p, int wake_flags);
struct affine_group *affine_update_ties(struct task_struct *p, u64 ran);
bool affine_has_partner_in(struct task_struct *p, struct affine_group *g);

#endif /* _KERNEL_SCHED_AFFINE_PARTNER_H */
