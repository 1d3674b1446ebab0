// SPDX-License-Identifier: GPL-2.0
/*
 * What /proc says about tasks.
 */
#include "affinectl.h"

/* Add up /proc/@pid/numa_maps, in which a file's name has its spaces escaped. */
static void read_memory(struct task *task)
{
	char *text = read_file("/proc/%d/task/%d/numa_maps", task->pid, task->tid), *line, *rest;

	if (!text)
		return;

	task->memory_kb = calloc(task->nr_nodes, sizeof(*task->memory_kb));
	if (!task->memory_kb)
		err(1, NULL);

	for (line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
		const char *size = strstr(line, " kernelpagesize_kB=");
		long long pages;
		int node;

		for (char *at = strstr(line, " N"); at && size; at = strstr(at + 1, " N"))
			if (sscanf(at, " N%d=%lld", &node, &pages) == 2 && node >= 0 &&
			    node < task->nr_nodes)
				task->memory_kb[node] += pages * atoll(strchr(size, '=') + 1);
	}

	free(text);
}

static void copy_word(char *to, size_t size, const char *from)
{
	snprintf(to, size, "%.*s", from ? (int)strcspn(from, "\n") : 0, from ?: "");
}

static bool read_task(struct task *task)
{
	char *text = read_file("/proc/%d/task/%d/sched_affine", task->pid, task->tid);
	char *name = read_file("/proc/%d/task/%d/comm", task->pid, task->tid);
	bool alive = text && name && *name;
	long long ns;
	int node;

	if (alive) {
		/* The name may have newlines of its own before the one that ends it. */
		snprintf(task->name, sizeof(task->name), "%.*s", (int)strlen(name) - 1, name);
		copy_word(task->reason, sizeof(task->reason), find_key(text, "home_reason"));
		copy_word(task->memory_state, sizeof(task->memory_state),
			  find_key(text, "memory_state"));
		task->home = key_number(text, "home");
		task->llc = key_number(text, "llc");
		task->fixed = key_number(text, "home_fixed") == 1;
		task->home_changes = key_number(text, "home_changes");
		task->pages_moved = key_number(text, "pages_moved");
		task->away_ns = key_number(text, "away_ns");
		task->home_ns = -task->away_ns;

		for (char *at = strstr(text, "\nnode"); at; at = strstr(at + 1, "\nnode")) {
			if (sscanf(at, "\nnode%d_runtime_ns %lld", &node, &ns) == 2) {
				task->home_ns += ns;
				task->nr_nodes = node + 1;
			}
		}
	}

	free(text);
	free(name);
	return alive;
}

static void read_process(struct tasks *tasks, pid_t pid, bool any_policy)
{
	struct task first = {};
	struct ids tids = {};

	list_ids(&tids, "/proc/%d/task", pid);

	for (size_t i = 0; i < tids.nr; i++) {
		struct task task = { .pid = pid, .tid = tids.id[i] };

		if ((!any_policy && get_policy(task.tid) != POLICY_AFFINE) || !read_task(&task))
			continue;

		/* The walk is dear, and gives the same for every thread. */
		if (!first.tid) {
			read_memory(&task);
			first = task;
		} else if (first.memory_kb) {
			task.memory_kb = calloc(task.nr_nodes, sizeof(*task.memory_kb));
			if (!task.memory_kb)
				err(1, NULL);
			memcpy(task.memory_kb, first.memory_kb,
			       task.nr_nodes * sizeof(*task.memory_kb));
		}

		tasks->task = grow(tasks->task, tasks->nr, sizeof(task));
		tasks->task[tasks->nr++] = task;
	}

	free(tids.id);
}

/* All threads of @pids, or all threads in the class if @pids is empty. */
void read_tasks(struct tasks *tasks, const struct ids *pids)
{
	struct ids all = {};

	*tasks = (struct tasks){};

	if (!pids->nr)
		list_ids(&all, "/proc");

	for (size_t i = 0; i < pids->nr; i++)
		read_process(tasks, pids->id[i], true);
	for (size_t i = 0; i < all.nr; i++)
		read_process(tasks, all.id[i], false);

	free(all.id);
}

void free_tasks(struct tasks *tasks)
{
	for (size_t i = 0; i < tasks->nr; i++)
		free(tasks->task[i].memory_kb);
	free(tasks->task);
}
