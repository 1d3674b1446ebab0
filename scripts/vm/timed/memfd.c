// SPDX-License-Identifier: GPL-2.0
/*
 * usage: memfd MIB COMMAND...
 * Run a command with a memfd of that size as its file descriptor 9.
 */
#include <err.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	int fd = memfd_create("memory", 0);

	if (argc < 3 || atol(argv[1]) <= 0)
		errx(2, "usage: memfd MIB COMMAND...");
	if (fd < 0 || ftruncate(fd, atol(argv[1]) << 20) || dup2(fd, 9) < 0)
		err(1, "memfd");

	execvp(argv[2], argv + 2);
	err(127, "%s", argv[2]);
}
