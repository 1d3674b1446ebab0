// SPDX-License-Identifier: GPL-2.0
/*
 * Run one workload, and print what it measured as "result key=value ...".
 */
#include <stddef.h>

#include "workloads/workloads.h"

static const struct workload {
	const char *name;
	void (*run)(const struct params *params, struct result *result);
	const char *knobs;
	struct params defaults;
} workloads[] = {
	{ "numa_test", run_numa_test,
	  "jobs work_ms mib stagger_ms mixed_length mixed_nice bursts bind crowd displace rows seed",
	  { .work_ms = 3000, .mib = 256 } },
	{ "hackbench", run_hackbench, "jobs width steps threads",
	  { .jobs = 4, .width = 4, .steps = 2000 } },
	{ "sdet", run_sdet, "jobs steps mib bind seed", { .steps = 40, .mib = 32 } },
	{ "build", run_build, "jobs steps mib hogs hog_nice normal_hogs seed",
	  { .steps = 400, .mib = 32 } },
	{ "frames", run_frames, "work_ms frame_ms mib hogs hog_nice normal_hogs build seed",
	  { .work_ms = 5000 } },
	{ "barrier", run_barrier, "jobs steps work_ms mib",
	  { .steps = 100, .work_ms = 20, .mib = 128 } },
	{ "overhead", run_overhead, "work_ms mib sparse hogs", { .work_ms = 1000 } },
	{ "migrate", run_migrate, "mib huge", { .mib = 64 } },
	{ "spawn", run_spawn, "steps", { .steps = 1000 } },
};

#define KNOB(name, min, max, help) { #name, offsetof(struct params, name), min, max, help }

static const struct knob {
	const char *name;
	size_t offset;
	int min, max;
	const char *help;
} knobs[] = {
	KNOB(jobs, 1, 600, "jobs, groups, users or threads (default: one a CPU)"),
	KNOB(work_ms, 1, 3600000, "nominal length of a job, a step or the loop"),
	KNOB(mib, 0, 1 << 20, "memory of each job; 0 for less than 1"),
	KNOB(steps, 1, 10000000, "messages, commands, compiles or barriers"),
	KNOB(width, 1, 100, "senders, and receivers, in a group"),
	KNOB(threads, 0, 1, "use threads, not processes"),
	KNOB(stagger_ms, 0, 60000, "mean time between the starts of two jobs"),
	KNOB(mixed_length, 0, 1, "vary the lengths from 25% to 175%"),
	KNOB(mixed_nice, 0, 1, "run half of the jobs at nice 5"),
	KNOB(bursts, 0, 20, "bursts of other work"),
	KNOB(bind, 0, 1, "bind the jobs to the nodes in turn, as numactl would"),
	KNOB(crowd, 0, 1, "start all jobs with their home on one node"),
	KNOB(displace, 0, 1, "move each job's memory to the next node as it starts"),
	KNOB(sparse, 0, 1, "also map 1 TiB, and touch a page of each GiB"),
	KNOB(huge, 0, 1, "use transparent huge pages"),
	KNOB(hogs, 0, 20, "hogs for each CPU"),
	KNOB(hog_nice, 0, 19, "their nice value"),
	KNOB(normal_hogs, 0, 1, "keep them under SCHED_NORMAL"),
	KNOB(build, 0, 1, "run a build beside it"),
	KNOB(frame_ms, 1, 16, "draw 60 frames a second, each of this much work"),
	KNOB(rows, 0, 1, "print a row for each job"),
	KNOB(seed, 0, 1000000, "for the random choices"),
};

static void __noreturn help(int status)
{
	FILE *out = status ? stderr : stdout;

	fprintf(out, "usage: workload NAME [policy=affine|normal] [KNOB=NUMBER]...\n\n");
	for (size_t i = 0; i < ARRAY_SIZE(workloads); i++)
		fprintf(out, "  %-10s %s\n", workloads[i].name, workloads[i].knobs);
	fprintf(out, "\n");
	for (size_t i = 0; i < ARRAY_SIZE(knobs); i++)
		fprintf(out, "  %-13s %s\n", knobs[i].name, knobs[i].help);
	fprintf(out, "  %-13s %s\n", "remote_pct", "modelled cost of remote memory (default: 130)");
	exit(status);
}

static int parse_number(const char *name, const char *text, int min, int max)
{
	char *end;
	long value = strtol(text, &end, 10);

	if (end == text || *end || value < min || value > max)
		errx(2, "%s must be a number from %d to %d, not '%s'", name, min, max, text);
	return value;
}

static void apply(const struct workload *workload, struct params *params, char *name)
{
	char *value = strchr(name, '=');

	if (!value)
		errx(2, "'%s' is not of the form KNOB=NUMBER", name);
	*value++ = 0;

	if (!strcmp(name, "policy")) {
		if (strcmp(value, "affine") && strcmp(value, "normal"))
			errx(2, "policy must be affine or normal, not '%s'", value);
		if (set_policy(0, *value == 'a' ? POLICY_AFFINE : SCHED_OTHER, 0))
			err(1, "policy %s", value);
		return;
	}

	if (!strcmp(name, "remote_pct")) {
		jobs_set_remote_cost(parse_number(name, value, 100, 1000) / 100.0);
		return;
	}

	for (const struct knob *knob = knobs; knob < knobs + ARRAY_SIZE(knobs); knob++) {
		if (!strcmp(name, knob->name) && strstr(workload->knobs, name)) {
			*(int *)((char *)params + knob->offset) =
				parse_number(name, value, knob->min, knob->max);
			return;
		}
	}

	errx(2, "%s has no knob '%s'; it has: %s", workload->name, name, workload->knobs);
}

int main(int argc, char **argv)
{
	const struct workload *workload = NULL;
	struct result result = {};
	long long migrated;
	struct params params;

	if (argc == 2 && !strcmp(argv[1], "true"))
		return 0;

	jobs_init(argc, argv);

	for (size_t i = 0; argc > 1 && i < ARRAY_SIZE(workloads); i++)
		if (!strcmp(argv[1], workloads[i].name))
			workload = &workloads[i];
	if (!workload)
		help(argc == 2 && !strcmp(argv[1], "--help") ? 0 : 2);

	params = workload->defaults;
	params.jobs = params.jobs ?: topo.nr_cpus;
	for (int i = 2; i < argc; i++)
		apply(workload, &params, argv[i]);

	migrated = vmstat("pgmigrate_success");
	workload->run(&params, &result);
	report(&result, "pages_moved", vmstat("pgmigrate_success") - migrated);

	printf("result modelled=%d", jobs_modelled());
	for (int i = 0; i < result.nr; i++)
		printf(" %s=%.6g", result.metric[i].name, result.metric[i].value);
	printf("\n");

	return 0;
}
