// SPDX-License-Identifier: GPL-2.0
/*
 * Tasks and caches, as tables and as JSON.
 */
#include "affinectl.h"

/* The nodes that hold a twentieth of the memory or more, as "node:percent,...". */
static void format_memory(const struct task *task, char *size, char *where, size_t len)
{
	long long total = 0;
	size_t used = 0;

	for (int node = 0; task->memory_kb && node < task->nr_nodes; node++)
		total += task->memory_kb[node];

	snprintf(size, len, task->memory_kb ? "%.1f" : "-", total / 1024.0);
	snprintf(where, len, "-");

	for (int node = 0; total && node < task->nr_nodes && used < len; node++)
		if (task->memory_kb[node] * 20 >= total)
			used += snprintf(where + used, len - used, "%s%d:%.0f%%", used ? "," : "",
					 node, 100.0 * task->memory_kb[node] / total);
}

void print_task_header(void)
{
	printf("%7s %7s %4s %-15s %8s %8s %8s %-14s %s\n", "PID", "TID", "HOME", "WHY",
	       "HOME_S", "AWAY_S", "MEM_MIB", "MEM_NODES", "NAME");
}

void print_task_row(const struct task *task)
{
	char home[16], why[32], size[256], where[256];

	if (task->has_exited)
		return;

	snprintf(home, sizeof(home), task->home < 0 ? "-" : "%d", task->home);
	snprintf(why, sizeof(why), "%s%s", task->reason, task->fixed ? ",fixed" : "");
	format_memory(task, size, where, sizeof(where));

	printf("%7d %7d %4s %-15s %8.2f %8.2f %8s %-14s ", task->id.pid, task->id.tid, home, why,
	       task->home_ns / 1e9, task->away_ns / 1e9, size, where);
	print_escaped(stdout, task->name);
	putchar('\n');
}

void print_task_json(const struct task *task)
{
	const char *comma = "";

	printf("{\"pid\": %d, \"tid\": %d, \"name\": ", task->id.pid, task->id.tid);
	print_json_string(task->name);
	printf(task->home < 0 ? ", \"home\": null" : ", \"home\": %d", task->home);
	printf(", \"reason\": \"%s\", \"fixed\": %s, \"home_ns\": %lld, \"away_ns\": %lld",
	       task->reason, task->fixed ? "true" : "false", task->home_ns, task->away_ns);
	printf(", \"home_changes\": %lld, \"pages_moved\": %lld, \"memory_state\": \"%s\"",
	       task->home_changes, task->pages_moved, task->memory_state);

	printf(", \"memory_kb\": %s", task->memory_kb ? "{" : "null");
	for (int node = 0; task->memory_kb && node < task->nr_nodes; node++) {
		if (task->memory_kb[node]) {
			printf("%s\"%d\": %lld", comma, node, task->memory_kb[node]);
			comma = ", ";
		}
	}
	printf("%s", task->memory_kb ? "}" : "");
	printf(task->llc < 0 ? ", \"llc\": null" : ", \"llc\": %d", task->llc);
	printf(task->group < 0 ? ", \"group\": null}" : ", \"group\": %lld}", task->group);
}

void print_cache_table(const struct caches *now, const struct caches *before,
		       const struct tasks *tasks)
{
	printf("%4s %4s %6s %9s %s\n", "LLC", "NODE", "BUSY", "PREFERRED", "CPU_LIST");

	for (size_t i = 0; i < now->nr; i++) {
		struct cache cache = now->cache[i];
		int preferred = 0;

		if (i < before->nr && !strcmp(before->cache[i].cpus, cache.cpus)) {
			cache.busy -= before->cache[i].busy;
			cache.idle -= before->cache[i].idle;
		}

		for (size_t t = 0; t < tasks->nr; t++)
			preferred += tasks->task[t].llc == cache.first;

		printf("%4d %4d %6.2f %9d %s\n", cache.first, cache.node,
		       (double)cache.nr_cpus * cache.busy / (cache.busy + cache.idle ?: 1),
		       preferred, cache.cpus);
	}
}
