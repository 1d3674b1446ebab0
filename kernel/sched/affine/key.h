/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _KERNEL_SCHED_AFFINE_KEY_H
#define _KERNEL_SCHED_AFFINE_KEY_H

#include <linux/jump_label.h>

DECLARE_STATIC_KEY_FALSE(affine_enabled_key);

/* Is the class in use, and not switched off? Homes count only under sched_affine_key. */
static inline bool affine_enabled(void)
{
	return static_branch_unlikely(&affine_enabled_key);
}

void affine_update_key(void);
void affine_first_use(void);

#endif /* _KERNEL_SCHED_AFFINE_KEY_H */
