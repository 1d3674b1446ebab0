// SPDX-License-Identifier: GPL-2.0
/*
 * usage: sharers PROCESSES [bind|hugetlb|idle]
 * For the tests of affinectl: processes that all map one segment of 24 MiB, and 8 MiB that
 * they share since the fork. They wake often, and run until they are killed.
 * Idle ones map neither, and only sleep.
 */
#include <linux/mempolicy.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "lib/job.h"

int main(int argc, char **argv)
{
	struct area segment, inherited;
	const char *option = argc > 2 ? argv[2] : "";
	unsigned long here;
	int fd;

	if (argc < 2 || atoi(argv[1]) < 1)
		errx(2, "usage: sharers PROCESSES [bind|hugetlb|idle]");

	if (!strcmp(option, "idle")) {
		for (int i = 1; i < atoi(argv[1]) && fork(); i++)
			;
		prctl(PR_SET_NAME, "ready");
		return pause();
	}

	jobs_init(argc, argv);
	here = 1UL << current_node();
	if (!strcmp(option, "bind") && syscall(SYS_set_mempolicy, MPOL_BIND, &here, MAX_NODES + 1))
		err(1, "set_mempolicy");

	fd = memfd_create("segment", strcmp(option, "hugetlb") ? 0 : MFD_HUGETLB);
	if (fd < 0 || ftruncate(fd, 24 * MIB))
		err(1, "memfd");

	area_map(&segment, fd, 24 * MIB, PROT_READ | PROT_WRITE);
	area_fill(&segment);
	area_create(&inherited, 8 * MIB);

	for (int i = 1; i < atoi(argv[1]) && fork(); i++)
		;

	/* Each has the segment in VMAs of its own sizes. */
	madvise(segment.base, (getpid() % 4 + 1) * 4 * MIB, MADV_DONTDUMP);
	if (!area_intact(&segment))
		errx(1, "the segment has changed");
	prctl(PR_SET_NAME, "ready");

	for (;;)
		sleep_ms(20);
}
