/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The workloads. The tests assert on where they run, and the benchmarks time them.
 * Each runs under the caller's policy, and leaves its jobs in jobs[].
 */
#ifndef SCHED_AFFINE_WORKLOADS_H
#define SCHED_AFFINE_WORKLOADS_H

#include "../lib/job.h"

/* The knobs of all workloads; workload.c says which takes which. */
struct params {
	int jobs;
	int work_ms;
	int mib;
	int seed;
	int stagger_ms;
	int mixed_length;
	int mixed_nice;
	int bursts;
	int bind;
	int crowd;
	int displace;
	int sparse;
	int huge;
	int steps;
	int width;
	int threads;
	int hogs;
	int hog_nice;
	int normal_hogs;
	int build;
	int frame_ms;
	int rows;
};

#define MAX_METRICS	16

struct result {
	int nr;
	struct {
		const char *name;
		double value;
	} metric[MAX_METRICS];
};

void report(struct result *result, const char *name, double value);
void report_usage(struct result *result, const struct usage *usage, uint64_t wall_ns);
double metric(const struct result *result, const char *name);
void start_hogs(const struct params *params);
void run_make(const struct params *params, struct job *make);

void run_numa_test(const struct params *params, struct result *result);
void run_hackbench(const struct params *params, struct result *result);
void run_sdet(const struct params *params, struct result *result);
void run_build(const struct params *params, struct result *result);
void run_frames(const struct params *params, struct result *result);
void run_barrier(const struct params *params, struct result *result);
void run_overhead(const struct params *params, struct result *result);
void run_migrate(const struct params *params, struct result *result);
void run_spawn(const struct params *params, struct result *result);

#endif /* SCHED_AFFINE_WORKLOADS_H */
