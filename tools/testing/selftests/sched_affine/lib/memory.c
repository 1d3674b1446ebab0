// SPDX-License-Identifier: GPL-2.0
/*
 * What the cases about memory have in common.
 */
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#include "memory.h"

/* Name @node as the home, fill @area there, and run until the class has seen it. */
void start_on(int node, int flags, struct area *area, size_t bytes, bool huge)
{
	need_all_nodes(2);
	CHECK_EQ(set_home(0, node, flags), 0);
	area_reserve(area, bytes, huge);
	area_fill(area);
	work_for_ms(area, 100);
	WORK_UNTIL(area, task_says(0, "memory_state", "settled"), 3000);
}

/* Enter the class while running on @node. Unless @confined to that, it may choose another. */
void start_unnamed_on(int node, bool confined)
{
	pin_to_node(0, node);
	if (!confined)
		unpin(0);
	enter_class();
	unpin(0);
}

/* A nameless, sparse file in the working directory. */
int open_on_disk(size_t bytes)
{
	int fd = open(".", O_TMPFILE | O_RDWR, 0600);
	struct statfs fs;

	if (fd < 0 || fstatfs(fd, &fs) || fs.f_type == TMPFS_MAGIC || fs.f_type == RAMFS_MAGIC)
		skip("needs a working directory on a disk");
	if (ftruncate(fd, bytes))
		err(1, "ftruncate");
	return fd;
}
