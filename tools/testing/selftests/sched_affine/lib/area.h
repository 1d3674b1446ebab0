/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A job's memory: what it holds, and on which nodes it lies.
 */
#ifndef SCHED_AFFINE_AREA_H
#define SCHED_AFFINE_AREA_H

#include "sys.h"

/* How many pages stand for the whole in area_locate(). */
#define AREA_PROBES	32

struct area {
	uint64_t *base;
	/* The process that has it, if that is not the caller. */
	pid_t pid;
	size_t pages;
	size_t next_page;
	uint64_t random;
	/* For the caller: what it has last written to the pages. */
	uint64_t stamp;
	/* How many of the probed pages were on each node. */
	unsigned char on_node[MAX_NODES];
	/* The node of each plus one, or 0 if it has not been seen. */
	unsigned char seen_on[AREA_PROBES];
};

void area_reserve(struct area *area, size_t bytes, bool huge);
void area_fill(struct area *area);
void area_create(struct area *area, size_t bytes);
void area_map(struct area *area, int fd, size_t bytes, int prot);
void area_map_file(struct area *area, const char *path);
void area_free(struct area *area);

void area_touch(struct area *area, unsigned int pages);
void area_update(struct area *area, uint64_t updates);
bool area_intact(const struct area *area);

int area_locate(struct area *area);
double area_share(const struct area *area, int node);

#endif /* SCHED_AFFINE_AREA_H */
