// SPDX-License-Identifier: GPL-2.0
/*
 * affinectl set --wait: follow the memory of some threads to their homes.
 */
#include "affinectl.h"

/* For how long nothing may arrive before the rest is taken to stay. */
#define STALL_S		10

/* What the kernel calls settled: no more than this, or than a tenth, is elsewhere. */
#define SETTLED_KB	2048

struct progress {
	struct memory memory;
	size_t processes;
	bool migrating;
	/* Why pages cannot follow a process whose memory is away, or NULL. */
	const char *obstacle;
};

/* Is @node in a list such as "0-1,3", which may be NULL? */
static bool list_has(const char *list, int node)
{
	char *end;

	while (list) {
		long first = strtol(list, &end, 10);
		long last = *end == '-' ? strtol(end + 1, &end, 10) : first;

		if (node >= first && node <= last)
			return true;
		list = *end == ',' ? end + 1 : NULL;
	}

	return false;
}

static bool is_full(int node)
{
	struct pools pools;
	bool full = false;

	if (access(POOLS_FILE, R_OK))
		return false;

	for (open_pools(&pools); next_pool(&pools);)
		full |= pool_column(&pools, "node") == node && !pool_column(&pools, "spare_kb");
	return full;
}

static const char *find_obstacle(struct thread thread, int home)
{
	char *status = read_file("/proc/%d/task/%d/status", thread.pid, thread.tid);
	const char *allowed = find_key(status, "Mems_allowed_list"), *obstacle = NULL;

	if (allowed && !list_has(allowed, home))
		obstacle = "the home has no memory that cpuset.mems allows";
	else if (key_number(status, "VmPin") > SETTLED_KB)
		obstacle = "pages are pinned, as for DMA or io_uring";
	else if (is_full(home))
		obstacle = "the home has no free memory";

	free(status);
	return obstacle;
}

static void read_progress(struct progress *progress, const struct threads *threads, int node)
{
	struct ids pids = {};

	*progress = (struct progress){};

	for (size_t i = 0; i < threads->nr; i++) {
		struct thread thread = threads->thread[i];
		char *text = read_file("/proc/%d/task/%d/sched_affine", thread.pid, thread.tid);
		const char *state = find_key(text, "memory_state");
		int home = key_number(text, "home");

		if (home >= 0 && !ids_has(&pids, thread.pid)) {
			ids_add(&pids, thread.pid);
			read_memory(&progress->memory, thread, node < 0 ? home : node, NULL);
			if (node >= 0 && home != node)
				progress->obstacle = "the home has changed again; try --fixed";
			progress->migrating |= state && !strncmp(state, "migrating\n", 10);
			progress->obstacle = progress->obstacle ?: find_obstacle(thread, home);
		} else if (home >= 0 && home_of(thread.pid) >= 0 && home != home_of(thread.pid)) {
			progress->obstacle = "the threads of a process have several homes";
		}
		free(text);
	}

	finish_memory(&progress->memory);
	progress->processes = pids.nr;
	free(pids.id);
}

/* Why nothing is going to move, or NULL. */
static const char *switched_off(void)
{
	if (!tunable("enabled"))
		return "kernel.sched_affine_enabled is 0";
	if (!tunable("migrate_rate_mb_per_s"))
		return "kernel.sched_affine_migrate_rate_mb_per_s is 0";
	return NULL;
}

static const char *explain_stall(const struct progress *progress)
{
	const struct memory *memory = &progress->memory;

	if (2 * memory->away_policy > memory->away)
		return "it has a memory policy";
	if (progress->obstacle)
		return progress->obstacle;
	if (2 * memory->away_hugetlb > memory->away)
		return "the home has no free hugetlb pages, or another process maps these";
	if (2 * memory->away_shared > memory->away)
		return "other processes map it too; give them the same home, as with --tree";

	return "the kernel may not move it: it is in use for I/O, or another user's or home's too";
}

/* Returns whether the memory has arrived on @node, or for -1 at the homes. */
bool wait_for_memory(const struct threads *threads, int node)
{
	static struct progress progress;
	const struct memory *memory = &progress.memory;
	double least = -1, changed = 0;

	for (;;) {
		double start = now_s();

		read_progress(&progress, threads, node);
		if (threads->nr && !progress.processes) {
			complain("the tasks have exited, or left the class");
			return false;
		}
		if (memory->unreadable) {
			complain("the memory of %d processes may not be read", memory->unreadable);
			return false;
		}

		/* A process that goes on allocating and freeing must not keep this waiting. */
		if (least < 0 || memory->away + SETTLED_KB / 8 < least) {
			least = memory->away;
			changed = start;
			printf("%.1f of %.1f MiB at home\n",
			       (memory->movable - memory->away) / 1024, memory->movable / 1024);
			flush_output();
		}

		bool settled = memory->away <= SETTLED_KB || 10 * memory->away <= memory->movable;
		bool stalled = start - changed >= STALL_S || switched_off();

		if (settled && (!progress.migrating || stalled))
			return true;
		if (stalled) {
			complain("%.1f MiB stay behind: %s", memory->away / 1024,
				 switched_off() ?: explain_stall(&progress));
			return false;
		}

		/* Reading walks the page tables, which is to take a tenth of the time at most. */
		sleep_s(0.25 + 9 * (now_s() - start));
	}
}
