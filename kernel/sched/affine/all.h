/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _KERNEL_SCHED_AFFINE_ALL_H
#define _KERNEL_SCHED_AFFINE_ALL_H

int affine_update_all(void);

#endif /* _KERNEL_SCHED_AFFINE_ALL_H */
