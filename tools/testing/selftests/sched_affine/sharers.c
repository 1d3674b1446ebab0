// SPDX-License-Identifier: GPL-2.0
/*
 * usage: sharers PROCESSES [bind]
 * For the tests of affinectl: processes that all map one segment of 24 MiB, and 8 MiB that
 * they share since the fork. They wake often, and run until they are killed.
 */
#include <linux/mempolicy.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "lib/job.h"

int main(int argc, char **argv)
{
	struct area segment, inherited;
	unsigned long here;

	if (argc < 2 || atoi(argv[1]) < 1)
		errx(2, "usage: sharers PROCESSES [bind]");

	jobs_init(argc, argv);
	here = 1UL << current_node();
	if (argc > 2 && syscall(SYS_set_mempolicy, MPOL_BIND, &here, MAX_NODES + 1))
		err(1, "set_mempolicy");

	area_map(&segment, -1, 24 * MIB, PROT_READ | PROT_WRITE);
	area_fill(&segment);
	area_create(&inherited, 8 * MIB);

	for (int i = 1; i < atoi(argv[1]) && fork(); i++)
		;

	if (!area_intact(&segment))
		errx(1, "the segment has changed");
	prctl(PR_SET_NAME, "ready");

	for (;;)
		sleep_ms(20);
}
