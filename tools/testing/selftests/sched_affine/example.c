// SPDX-License-Identifier: GPL-2.0
#include <err.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

/* As in <linux/sched.h> and <linux/sched/types.h> of a kernel with the class. */
#define SCHED_AFFINE		8
#define SCHED_FLAG_HOME_NODE	0x80
#define SCHED_HOME_FIXED	0x01

struct sched_attr {
	uint32_t size, sched_policy;
	uint64_t sched_flags;
	int32_t sched_nice;
	uint32_t sched_priority;
	uint64_t sched_runtime, sched_deadline, sched_period;
	uint32_t sched_util_min, sched_util_max;
	int32_t sched_home_node;
	uint32_t sched_home_flags;
};

int main(int argc, char **argv)
{
	struct sched_attr attr = {};

	if (access("/proc/sched_affine", F_OK))
		errx(1, "this kernel has no SCHED_AFFINE");

	/* Start from the present attributes, to keep the nice value. */
	if (syscall(SYS_sched_getattr, 0, &attr, sizeof(attr), 0))
		err(1, "sched_getattr");

	attr.sched_policy = SCHED_AFFINE;
	attr.sched_flags |= SCHED_FLAG_HOME_NODE;
	attr.sched_home_node = argc > 1 ? atoi(argv[1]) : -1;
	attr.sched_home_flags = SCHED_HOME_FIXED;

	if (syscall(SYS_sched_setattr, 0, &attr, 0))
		err(1, "sched_setattr");
	if (syscall(SYS_sched_getattr, 0, &attr, sizeof(attr), 0))
		err(1, "sched_getattr");

	printf("home %d\n", attr.sched_home_node);
	return 0;
}
