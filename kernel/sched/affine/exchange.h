/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _KERNEL_SCHED_AFFINE_EXCHANGE_H
#define _KERNEL_SCHED_AFFINE_EXCHANGE_H

#include "group.h"

void affine_offer_exchange(struct task_struct *p, struct affine_group *g,
			   const struct affine_unit *unit, struct affine_ties ties);
struct affine_group *affine_find_exchange(struct task_struct *p, struct affine_group *g, int node,
					  const struct affine_unit *unit,
					  const struct affine_view *home,
					  const struct affine_view *dst, long *gain);
void affine_finish_exchange(struct affine_group *other, int from, int to);

#endif /* _KERNEL_SCHED_AFFINE_EXCHANGE_H */
