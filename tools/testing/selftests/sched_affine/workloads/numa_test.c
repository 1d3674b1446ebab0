// SPDX-License-Identifier: GPL-2.0
/*
 * numa_test, after Erich Focht's of 2002: exec'd jobs that each make random updates
 * in a private array, with bursts of other work to knock them off their nodes.
 */
#include <signal.h>

#include "workloads.h"

#define BURST_MS	60
#define OTHER_NICE	5

/* The scheduler's weights for nice 0 and OTHER_NICE. */
static double weight_of(const struct job *job)
{
	return job->spec.nice ? 335 : 1024;
}

/* Share the CPUs by weight among the @active jobs, none of which can use more than one. */
static void share_cpus(int nr, const bool *active, double *rate)
{
	bool capped = true;
	int nr_active = 0;

	memset(rate, 0, nr * sizeof(*rate));

	while (capped) {
		double cpus = topo.nr_cpus, weight = 0;

		for (int i = 0; i < nr; i++) {
			if (rate[i] == 1)
				cpus--;
			else if (active[i])
				weight += weight_of(&jobs[i + 1]);
		}

		capped = false;
		for (int i = 0; i < nr; i++) {
			if (!active[i] || rate[i] == 1)
				continue;

			rate[i] = cpus * weight_of(&jobs[i + 1]) / weight;
			if (rate[i] >= 1) {
				rate[i] = 1;
				capped = true;
			}
		}
	}

	for (int i = 0; i < nr; i++)
		nr_active += active[i];
	for (int i = 0; i < nr; i++)
		rate[i] *= jobs_best_speed(nr_active);
}

/*
 * When each job would end if the CPUs were shared perfectly, at no cost. On a real
 * machine the length of a job is not known, and its CPU time stands in for it.
 */
static void ideal_ends(int nr, double *end)
{
	double left[nr], rate[nr], now = jobs[1].start_ns;
	bool active[nr];

	for (int i = 0; i < nr; i++)
		left[i] = jobs_modelled() ? jobs[i + 1].spec.work_ns : jobs[i + 1].usage.cpu_ns;

	for (int done = 0; done < nr;) {
		double step = 1e18;

		for (int i = 0; i < nr; i++) {
			double wait = jobs[i + 1].start_ns - now;

			active[i] = left[i] > 0 && wait < 1;
			if (wait >= 1 && wait < step)
				step = wait;
		}

		share_cpus(nr, active, rate);
		for (int i = 0; i < nr; i++)
			if (active[i] && left[i] / rate[i] < step)
				step = left[i] / rate[i];

		now += step;
		for (int i = 0; i < nr; i++) {
			left[i] -= step * rate[i];
			if (active[i] && left[i] < 1) {
				left[i] = 0;
				end[i] = now;
				done++;
			}
		}
	}
}

/* Normal tasks, half as many again as there are CPUs, that come and go. */
static pid_t start_bursts(const struct params *params)
{
	struct job_spec spec = { .start = BY_FORK, .bytes = MIB / 8, .work_ns = BURST_MS * MSEC };
	int nr = topo.nr_cpus * 3 / 2;
	pid_t pid = fork();

	if (pid)
		return pid;

	set_policy(0, SCHED_OTHER, 0);
	for (int burst = 0; burst < params->bursts; burst++) {
		sleep_ms(params->work_ms / (params->bursts + 1));
		jobs_start(nr, &spec);
		while (wait_for(-1) >= 0)
			;
	}
	_exit(0);
}

static void print_rows(int nr)
{
	printf("# job");
	for (int i = 0; i < topo.nr_nodes; i++)
		printf(" node%-2d", topo.node[i]);
	printf(" first  main  local  cpu_s wall_s\n");

	for (struct job *job = &jobs[1]; job <= &jobs[nr]; job++) {
		struct usage *usage = &job->usage;

		printf("# %3td", job - jobs);
		for (int i = 0; i < topo.nr_nodes; i++)
			printf(" %5.1f%%", percent(usage->node_ns[topo.node[i]], usage->cpu_ns));
		printf(" %5d %5d %5.1f%% %6.2f %6.2f\n", job->first_node, main_node(usage),
		       percent(usage->local_ns, usage->cpu_ns), usage->cpu_ns / 1e9,
		       (job->end_ns - job->start_ns) / 1e9);
	}
}

static void evaluate(int nr, struct result *result)
{
	double ideal[nr], ideal_end = 0, slowest = 0, fastest = 1e18, mean = 0;
	uint64_t start = jobs[1].start_ns, end = 0;
	struct usage sum = {};

	ideal_ends(nr, ideal);

	for (int i = 0; i < nr; i++) {
		struct job *job = &jobs[i + 1];
		double stretch = (job->end_ns - job->start_ns) / (ideal[i] - job->start_ns);

		slowest = stretch > slowest ? stretch : slowest;
		fastest = stretch < fastest ? stretch : fastest;
		mean += stretch / nr;
		end = job->end_ns > end ? job->end_ns : end;
		ideal_end = ideal[i] > ideal_end ? ideal[i] : ideal_end;
		sum.cpu_ns += job->usage.cpu_ns;
		sum.local_ns += job->usage.local_ns;
		sum.moves += job->usage.moves;
	}

	report_usage(result, &sum, end - start);
	report(result, "vs_ideal", (end - start) / (ideal_end - start));
	report(result, "mean_vs_ideal", mean);
	report(result, "spread", slowest / fastest);
}

void run_numa_test(const struct params *params, struct result *result)
{
	unsigned int seed = params->seed;
	int nr = params->jobs;
	pid_t bursts = 0;

	for (int i = 0; i < nr; i++) {
		struct job_spec spec = {
			.bytes = params->mib ? params->mib * MIB : MIB / 4,
			.work_ns = params->work_ms * MSEC,
			.nice = params->mixed_nice && rand_r(&seed) % 2 ? OTHER_NICE : 0,
			.bind = params->bind,
			.node = topo.node[i % topo.nr_nodes],
			.set_home = params->crowd,
			.home = topo.node[0],
			.displace = params->displace,
		};

		if (params->mixed_length)
			spec.work_ns = spec.work_ns * (25 + rand_r(&seed) % 151) / 100;

		job_start(&spec);
		if (params->stagger_ms)
			sleep_ms(rand_r(&seed) % (2 * params->stagger_ms));
	}

	if (params->bursts)
		bursts = start_bursts(params);

	for (int i = 1; i <= nr; i++)
		job_wait(&jobs[i]);
	if (bursts && wait_for(bursts))
		errx(1, "the bursts failed");

	if (params->rows)
		print_rows(nr);
	evaluate(nr, result);
}
