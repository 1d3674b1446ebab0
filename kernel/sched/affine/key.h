/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _KERNEL_SCHED_AFFINE_KEY_H
#define _KERNEL_SCHED_AFFINE_KEY_H

void affine_update_key(void);
void affine_first_use(void);

#endif /* _KERNEL_SCHED_AFFINE_KEY_H */
