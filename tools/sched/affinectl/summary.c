// SPDX-License-Identifier: GPL-2.0
/*
 * How local a set of tasks is, as a whole. It is worked out alike for normal tasks and for
 * those in the class, so that the two can be compared.
 */
#include "affinectl.h"

static int by_process(const void *a, const void *b)
{
	const struct task *x = *(struct task * const *)a, *y = *(struct task * const *)b;

	return x->id.pid - y->id.pid ?: x->id.tid - y->id.tid;
}

/*
 * The seconds that @task has run on @node since it was @old, which may be NULL. The kernel
 * knows that only for tasks in the class. The others are taken to have run where they are.
 */
static double runtime_on(const struct task *task, const struct task *old, int node)
{
	long long ns;

	if (task->home >= 0)
		ns = task->runtime_ns[node] - (old ? old->runtime_ns[node] : 0);
	else
		ns = node == task->last_node ? task->cpu_ns - (old ? old->cpu_ns : 0) : 0;

	return ns > 0 ? ns / 1e9 : 0;
}

struct totals {
	double runtime_s, local_s;
	long long wakeups, remote_wakeups;
};

/* Run time is local by the share of the process's @data_kb that is on the node. */
static void add_task(struct summary *summary, struct totals *totals, const struct task *task,
		     const struct task *old, const double *data_kb)
{
	double all_kb = 0;

	for (int node = 0; node < task->nr_nodes; node++)
		all_kb += data_kb[node];

	for (int node = 0; node < task->nr_nodes; node++) {
		double seconds = runtime_on(task, old, node);

		summary->runtime_s[node] += seconds;
		if (all_kb) {
			totals->runtime_s += seconds;
			totals->local_s += seconds * data_kb[node] / all_kb;
		}
	}

	if (task->remote_wakeups >= 0) {
		bool since = old && old->remote_wakeups >= 0 && old->wakeups <= task->wakeups;

		summary->counts_wakeups = true;
		totals->wakeups += task->wakeups - (since ? old->wakeups : 0);
		totals->remote_wakeups += task->remote_wakeups - (since ? old->remote_wakeups : 0);
	}

	if (task->home >= 0)
		summary->homed[task->home]++;
	if (task->nr_nodes > summary->nr_nodes)
		summary->nr_nodes = task->nr_nodes;
	if (task->last_change.from >= 0 &&
	    (!summary->moved || task->last_change.age_ms < summary->moved->last_change.age_ms))
		summary->moved = task;
}

/* Times and wakeups count from @before, or from the start of a task that is younger. */
void summarize(struct summary *summary, struct tasks *tasks, const struct tasks *before)
{
	struct task **order = checked(calloc(tasks->nr + 1, sizeof(*order)));
	struct totals totals = {};
	double data_kb[MAX_NODES];

	*summary = (struct summary){ .threads = tasks->nr, .memory.unreadable = tasks->hidden };

	for (size_t i = 0; i < tasks->nr; i++)
		order[i] = &tasks->task[i];
	qsort(order, tasks->nr, sizeof(*order), by_process);

	for (size_t i = 0; i < tasks->nr; i++) {
		struct task *task = order[i], *old = find_task(before, task->id.tid);

		if (!i || task->id.pid != order[i - 1]->id.pid) {
			struct thread other = task->id;

			if (i + 1 < tasks->nr && order[i + 1]->id.pid == task->id.pid)
				other = order[i + 1]->id;
			memset(data_kb, 0, sizeof(data_kb));
			read_memory(&summary->memory, other, -1, data_kb);
			summary->processes++;
		}

		read_activity(task);

		/* An old thread that has only now been selected has no recent figures. */
		add_task(summary, &totals, task,
			 !old && task->started + 0.1 < before->time ? task : old, data_kb);
	}

	finish_memory(&summary->memory);
	summary->local_runtime = totals.runtime_s ? totals.local_s / totals.runtime_s : -1;
	summary->local_wakeups = totals.wakeups > 0 ?
				 1 - (double)totals.remote_wakeups / totals.wakeups : -1;
	free(order);
}

static bool uses_node(const struct summary *summary, int node)
{
	for (int kind = 0; kind < NR_KINDS; kind++)
		if (summary->memory.on_node[node][kind])
			return true;

	return summary->homed[node] || summary->runtime_s[node];
}

static void print_share(const char *title, double share, const char *unknown)
{
	if (share < 0)
		printf("%-16s%s\n", title, unknown);
	else
		printf("%-16s%.0f%%\n", title, 100 * share);
}

/* Returns the number of lines. */
int print_summary(const struct summary *summary)
{
	const struct task *moved = summary->moved;
	int lines = 6;

	printf("%-16s%zu threads of %zu processes", "Members", summary->threads,
	       summary->processes);
	if (summary->memory.unreadable)
		printf("; the memory of %d may not be read", summary->memory.unreadable);
	putchar('\n');

	print_share("Local run time", summary->local_runtime, "-");
	print_share("Local wakeups", summary->local_wakeups, summary->counts_wakeups ? "-" :
		    "not counted; set kernel.sched_schedstats=1");

	printf("%-16s", "Last move");
	if (moved)
		printf("%.1f s ago, task %d from node %d to %d: %s\n",
		       moved->last_change.age_ms / 1e3, moved->id.tid, moved->last_change.from,
		       moved->last_change.to, moved->last_change.reason);
	else
		puts("-");

	printf("\n%4s %6s %8s %9s %9s %9s %11s\n", "NODE", "HOMED", "RUN_S", "ANON_MIB",
	       "SHMEM_MIB", "FILE_MIB", "HUGETLB_MIB");

	for (int node = 0; node < summary->nr_nodes; node++) {
		const double *kb = summary->memory.on_node[node];

		if (!uses_node(summary, node))
			continue;

		printf("%4d %6d %8.2f %9.1f %9.1f %9.1f %11.1f\n", node, summary->homed[node],
		       summary->runtime_s[node], kb[KIND_ANON] / 1024, kb[KIND_SHMEM] / 1024,
		       kb[KIND_FILE] / 1024, kb[KIND_HUGETLB] / 1024);
		lines++;
	}

	return lines;
}

void print_summary_json(const struct summary *summary)
{
	const struct task *moved = summary->moved;
	const char *comma = "";

	printf("{\"threads\": %zu, \"processes\": %zu, \"unreadable\": %d", summary->threads,
	       summary->processes, summary->memory.unreadable);
	printf(", \"local_runtime\": ");
	printf(summary->local_runtime < 0 ? "null" : "%.4f", summary->local_runtime);
	printf(", \"local_wakeups\": ");
	printf(summary->local_wakeups < 0 ? "null" : "%.4f", summary->local_wakeups);

	printf(", \"last_move\": ");
	if (moved) {
		printf("{\"tid\": %d, \"from\": %d, \"to\": %d", moved->id.tid,
		       moved->last_change.from, moved->last_change.to);
		printf(", \"reason\": \"%s\", \"age_ms\": %lld}", moved->last_change.reason,
		       moved->last_change.age_ms);
	} else {
		printf("null");
	}

	printf(", \"nodes\": [");
	for (int node = 0; node < summary->nr_nodes; node++) {
		if (!uses_node(summary, node))
			continue;

		printf("%s\n  {\"node\": %d, \"homed\": %d, \"runtime_ns\": %.0f", comma, node,
		       summary->homed[node], summary->runtime_s[node] * 1e9);
		for (int kind = 0; kind < NR_KINDS; kind++)
			printf(", \"%s_kb\": %.0f", kind_names[kind],
			       summary->memory.on_node[node][kind]);
		putchar('}');
		comma = ",";
	}
	printf("\n]}");
}
