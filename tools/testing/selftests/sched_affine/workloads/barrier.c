// SPDX-License-Identifier: GPL-2.0
/*
 * In the shape of an OpenMP program: threads, the first among them, that each touch
 * their own memory and then work in steps, with a barrier after each.
 */
#include <pthread.h>

#include "workloads.h"

static const struct params *team;
static pthread_barrier_t barrier;

/* When the last thread reached each barrier, which made them all runnable. */
static uint64_t *released_ns;

static void meet(int step)
{
	uint64_t now = now_ns(), seen = 0;

	while (now > seen && !__atomic_compare_exchange_n(&released_ns[step], &seen, now, false,
							  __ATOMIC_RELAXED, __ATOMIC_RELAXED))
		;
	pthread_barrier_wait(&barrier);
}

static void *thread_main(void *arg)
{
	struct job *job = arg;
	struct area area;

	job_enter(job);
	area_create(&area, team->mib ? team->mib * MIB : MIB / 4);
	meet(0);

	for (int step = 0; step < team->steps; step++) {
		job_work(job, &area, team->work_ms * MSEC);
		timeline_runnable(released_ns[step], now_ns());
		area_locate(&area);
		meet(step + 1);
	}

	job_leave(job);
	area_free(&area);
	return NULL;
}

void run_barrier(const struct params *params, struct result *result)
{
	pthread_t threads[params->jobs];
	struct usage usage;
	struct job *first;

	team = params;
	released_ns = calloc(params->steps + 1, sizeof(*released_ns));
	if (!released_ns || pthread_barrier_init(&barrier, NULL, params->jobs))
		errx(1, "out of memory");

	timeline_start();
	first = job_new(&(struct job_spec){});
	for (int i = 1; i < params->jobs; i++) {
		struct job *job = job_new(&(struct job_spec){});

		errno = pthread_create(&threads[i], NULL, thread_main, job);
		if (errno)
			err(1, "pthread_create");
	}

	thread_main(first);
	for (int i = 1; i < params->jobs; i++)
		pthread_join(threads[i], NULL);

	usage = jobs_usage();
	report_usage(result, &usage, released_ns[params->steps] - released_ns[0]);
	report(result, "wasted_pct", timeline_wasted_pct());

	pthread_barrier_destroy(&barrier);
	free(released_ns);
}
