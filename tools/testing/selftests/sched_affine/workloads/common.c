// SPDX-License-Identifier: GPL-2.0
/*
 * What the workloads share: their results, and hogs in the background.
 */
#include "workloads.h"

void report(struct result *result, const char *name, double value)
{
	if (result->nr == MAX_METRICS)
		errx(1, "too many metrics");

	result->metric[result->nr].name = name;
	result->metric[result->nr++].value = value;
}

void report_usage(struct result *result, const struct usage *usage, uint64_t wall_ns)
{
	report(result, "time_s", wall_ns / 1e9);
	report(result, "local_pct", percent(usage->local_ns, usage->cpu_ns));
	report(result, "moves_per_s", usage->moves * 1e9 / wall_ns);
}

double metric(const struct result *result, const char *name)
{
	for (int i = 0; i < result->nr; i++)
		if (!strcmp(result->metric[i].name, name))
			return result->metric[i].value;

	errx(1, "%s was not measured", name);
}

/* Start @params->hogs for each CPU, and let them spread. */
void start_hogs(const struct params *params)
{
	struct job_spec spec = {
		.start = BY_FORK,
		.bytes = MIB / 4,
		.nice = params->hog_nice,
		.set_policy = params->normal_hogs,
		.policy = SCHED_OTHER,
	};

	if (!params->hogs)
		return;

	jobs_start(params->hogs * topo.nr_cpus, &spec);
	jobs_wait_ready();
	jobs_measure(500);
	jobs_mark();
}
