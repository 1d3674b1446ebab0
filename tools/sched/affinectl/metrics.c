// SPDX-License-Identifier: GPL-2.0
/*
 * affinectl metrics: the pools and some cgroups, in Prometheus's text format.
 */
#include "affinectl.h"

#define PREFIX	"sched_affine_"

static void describe(const char *name, const char *help)
{
	const char *type = strstr(name, "_total") ? "counter" : "gauge";

	printf("# HELP " PREFIX "%s %s\n# TYPE " PREFIX "%s %s\n", name, help, name, type);
}

static void print_setting(const char *name, const char *help)
{
	long value = tunable(name);

	describe(name, help);
	if (value >= 0)
		printf(PREFIX "%s %ld\n", name, value);
}

static void print_column(const char *name, const char *column, double scale, const char *help)
{
	struct pools pools;

	describe(name, help);
	for (open_pools(&pools); next_pool(&pools);)
		printf(PREFIX "%s{node=\"%lld\"} %.15g\n", name, pool_column(&pools, "node"),
		       pool_column(&pools, column) * scale);
}

/* All pairs of columns that the kernel has, such as borrow_in and borrow_out. */
static void print_moves(const char *name, const char *suffix, const char *help)
{
	struct pools pools;

	describe(name, help);
	for (open_pools(&pools); next_pool(&pools);) {
		for (int i = 0; i < pools.nr_columns; i++) {
			const char *kind = pools.name[i], *end = strrchr(kind, '_');

			if (end && !strcmp(end, suffix) && strcmp(kind, "pages_in"))
				printf(PREFIX "%s{node=\"%lld\",kind=\"%.*s\"} %s\n", name,
				       pool_column(&pools, "node"), (int)(end - kind), kind,
				       pools.value[i]);
		}
	}
}

static void print_pools(void)
{
	print_column("node_cpus", "cpus", 1, "Active CPUs that are not isolated.");
	print_column("node_busy_cpus", "busy_pct", 0.01, "Demand of the node's tasks, in CPUs.");
	print_column("node_load", "load", 1 / 1024.0, "The same by weight; 1 for a hog at nice 0.");
	print_column("node_homed_threads", "homed_tasks", 1, "Threads whose home is the node.");
	print_column("node_remote_threads", "guests", 1,
		     "Runnable threads on the node whose home is another.");
	print_column("node_spare_bytes", "spare_kb", 1024,
		     "Free memory and clean page cache, less reserves.");
	print_column("node_migrated_bytes_total", "pages_in", sysconf(_SC_PAGESIZE),
		     "Memory that has been migrated to the node.");
	print_moves("node_arrivals_total", "_in", "Threads or homes that have moved to the node.");
	print_moves("node_departures_total", "_out", "Threads or homes that have left the node.");
}

struct cgroup {
	const char *name;
	struct summary *summary;
};

/* Start a line, up to the cgroup's label. */
static void print_name(const char *name, const struct cgroup *cgroup)
{
	printf(PREFIX "%s{cgroup=", name);
	print_label_value(cgroup->name);
}

static void print_value(const char *name, const struct cgroup *cgroup, double value)
{
	if (value < 0)
		return;

	print_name(name, cgroup);
	printf("} %.6g\n", value);
}

static void print_cgroups(const struct cgroup *first, const struct cgroup *end)
{
	const struct cgroup *c;

	describe("cgroup_threads", "Threads in the cgroup and below it.");
	for (c = first; c < end; c++)
		print_value("cgroup_threads", c, c->summary->threads);

	describe("cgroup_unreadable_processes", "Unless this is 0, their memory is left out.");
	for (c = first; c < end; c++)
		print_value("cgroup_unreadable_processes", c, c->summary->memory.unreadable);

	describe("cgroup_local_runtime_ratio", "Share of their run time near their memory.");
	for (c = first; c < end; c++)
		print_value("cgroup_local_runtime_ratio", c, c->summary->local_runtime);

	describe("cgroup_local_wakeups_ratio", "Share of their wakeups from the same node.");
	for (c = first; c < end; c++)
		print_value("cgroup_local_wakeups_ratio", c, c->summary->local_wakeups);

	describe("cgroup_homed_threads", "Those of the threads whose home is the node.");
	for (c = first; c < end; c++) {
		for (int node = 0; node < c->summary->nr_nodes; node++) {
			print_name("cgroup_homed_threads", c);
			printf(",node=\"%d\"} %d\n", node, c->summary->homed[node]);
		}
	}

	describe("cgroup_memory_bytes", "Memory that their processes map, counted once.");
	for (c = first; c < end; c++) {
		int nr_nodes = c->summary->memory.unreadable ? 0 : c->summary->nr_nodes;

		for (int i = 0; i < nr_nodes * NR_KINDS; i++) {
			int node = i / NR_KINDS, kind = i % NR_KINDS;

			print_name("cgroup_memory_bytes", c);
			printf(",node=\"%d\",kind=\"%s\"} %.0f\n", node, kind_names[kind],
			       c->summary->memory.on_node[node][kind] * 1024);
		}
	}
}

/* A total since each task's start would hide a change, so shares are those of one second. */
static void measure_cgroups(struct cgroup *cgroups, size_t nr)
{
	struct selection *selections = checked(calloc(nr, sizeof(*selections)));
	struct tasks *before = checked(calloc(nr, sizeof(*before))), now;

	for (size_t i = 0; i < nr; i++) {
		selections[i] = (struct selection){ .cgroup = cgroups[i].name, .from = -1 };
		resolve_selection(&selections[i]);
		read_tasks(&before[i], &selections[i]);
		for (size_t t = 0; t < before[i].nr; t++)
			read_activity(&before[i].task[t]);
	}

	sleep_s(1);

	for (size_t i = 0; i < nr; i++) {
		cgroups[i].summary = checked(malloc(sizeof(*cgroups[i].summary)));
		read_tasks(&now, &selections[i]);
		summarize(cgroups[i].summary, &now, &before[i]);
		cgroups[i].summary->moved = NULL;
		free_tasks(&now);
		free_tasks(&before[i]);
	}

	free(before);
	free(selections);
}

int cmd_metrics(int argc, char **argv)
{
	static const struct option options[] = {
		{ "cgroup", required_argument, NULL, 'c' },
		{ "help", no_argument, NULL, 'h' },
		{}
	};
	struct cgroup *cgroups = checked(calloc(argc, sizeof(*cgroups)));
	size_t nr = 0;

	while (next_option(argc, argv, ":hc:", options) != -1) {
		for (size_t i = 0; i < nr; i++)
			if (!strcmp(cgroups[i].name, optarg))
				usage_error("cgroup '%s' is named twice", optarg);
		cgroups[nr++].name = optarg;
	}
	if (optind < argc)
		usage_error("metrics takes no argument; name cgroups with --cgroup");

	require_class();
	if (nr)
		measure_cgroups(cgroups, nr);

	print_setting("enabled", "0 if the kill switch has turned the class off.");
	print_setting("all", "1 if all normal tasks are in the class.");
	print_pools();
	if (nr)
		print_cgroups(cgroups, cgroups + nr);

	while (nr--)
		free(cgroups[nr].summary);
	free(cgroups);
	return 0;
}
