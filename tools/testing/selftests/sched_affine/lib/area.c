// SPDX-License-Identifier: GPL-2.0
/*
 * A job's memory. The first and the last word of each page hold a signature that
 * no work changes, so that a page that was lost or mixed up shows.
 */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "area.h"

#define HUGE_ALIGN	(2 * MIB)

static size_t page_words(void)
{
	static size_t words;

	if (!words)
		words = getpagesize() / sizeof(uint64_t);
	return words;
}

static uint64_t *page_at(const struct area *area, size_t index)
{
	return area->base + index * page_words();
}

static uint64_t signature(size_t index)
{
	return (index + 1) * 0x9e3779b97f4a7c15ULL;
}

/* Map private memory without touching it. */
void area_reserve(struct area *area, size_t bytes, bool huge)
{
	size_t align = huge ? HUGE_ALIGN : 0;
	char *mem = mmap(NULL, bytes + align, PROT_READ | PROT_WRITE,
			 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (mem == MAP_FAILED)
		err(1, "mmap of %zu bytes", bytes);
	if (huge)
		mem += -(uintptr_t)mem % HUGE_ALIGN;

	madvise(mem, bytes, huge ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
	*area = (struct area){ .base = (uint64_t *)mem, .pages = bytes / getpagesize() };
}

void area_fill(struct area *area)
{
	for (size_t i = 0; i < area->pages; i++) {
		page_at(area, i)[0] = signature(i);
		page_at(area, i + 1)[-1] = ~signature(i);
	}

	area_locate(area);
}

void area_create(struct area *area, size_t bytes)
{
	area_reserve(area, bytes, false);
	area_fill(area);
}

/* Map shared memory without touching it. It is anonymous if @fd is -1. */
void area_map(struct area *area, int fd, size_t bytes, int prot)
{
	void *mem = mmap(NULL, bytes, prot, MAP_SHARED | (fd < 0 ? MAP_ANONYMOUS : 0), fd, 0);

	if (mem == MAP_FAILED)
		err(1, "shared mmap of %zu bytes", bytes);

	*area = (struct area){ .base = mem, .pages = bytes / getpagesize() };
}

void area_map_file(struct area *area, const char *path)
{
	int fd = open(path, O_RDWR);
	off_t bytes = fd < 0 ? -1 : lseek(fd, 0, SEEK_END);
	void *mem = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, fd, 0);

	if (mem == MAP_FAILED)
		err(1, "%s", path);

	close(fd);
	*area = (struct area){ .base = mem, .pages = bytes / getpagesize() };
	area_locate(area);
}

void area_free(struct area *area)
{
	munmap(area->base, area->pages * getpagesize());
}

/* Write to the next few pages, so that NUMA balancing sees them in use. */
void area_touch(struct area *area, unsigned int pages)
{
	while (pages--) {
		page_at(area, area->next_page)[1]++;
		if (++area->next_page == area->pages)
			area->next_page = 0;
	}
}

/* Each update depends on the one before, so that memory latency sets the pace. */
void area_update(struct area *area, uint64_t updates)
{
	size_t words = page_words();
	uint64_t x = area->random;

	while (updates--) {
		uint64_t *word;

		x = x * 6364136223846793005ULL + 1442695040888963407ULL;
		word = area->base + (((x >> 32) * area->pages) >> 32) * words +
		       1 + ((x >> 16) & (words / 2 - 1));
		x += (*word)++;
	}

	area->random = x;
}

bool area_intact(const struct area *area)
{
	for (size_t i = 0; i < area->pages; i++)
		if (page_at(area, i)[0] != signature(i) ||
		    page_at(area, i + 1)[-1] != ~signature(i))
			return false;

	return true;
}

/* Find the nodes of @nr pages that are spread evenly over @area. */
static void probe(const struct area *area, int *nodes, size_t nr)
{
	void *pages[nr];

	for (size_t i = 0; i < nr; i++)
		pages[i] = page_at(area, i * area->pages / nr);

	if (syscall(SYS_move_pages, area->pid, nr, pages, NULL, nodes, 0))
		err(1, "move_pages");
}

/* Refresh @area->on_node. Returns how many of the probed pages have moved since the last call. */
int area_locate(struct area *area)
{
	int nodes[AREA_PROBES], moved = 0;

	probe(area, nodes, AREA_PROBES);
	memset(area->on_node, 0, sizeof(area->on_node));

	for (int i = 0; i < AREA_PROBES; i++) {
		if (nodes[i] < 0 || nodes[i] >= MAX_NODES)
			continue;

		area->on_node[nodes[i]]++;
		moved += area->seen_on[i] && area->seen_on[i] != nodes[i] + 1;
		area->seen_on[i] = nodes[i] + 1;
	}

	return moved;
}

/* The percentage of @area that is on @node, from a much larger sample. */
double area_share(const struct area *area, int node)
{
	int nodes[1021], nr = sizeof(nodes) / sizeof(*nodes), found = 0;

	probe(area, nodes, nr);
	for (int i = 0; i < nr; i++)
		found += nodes[i] == node;

	return 100.0 * found / nr;
}
