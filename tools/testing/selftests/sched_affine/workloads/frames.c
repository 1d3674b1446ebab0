// SPDX-License-Identifier: GPL-2.0
/*
 * A frame loop beside hogs or a build. It works a little, sleeps a little, and notes how
 * late it wakes up. Or it has a frame to finish for each refresh of a display.
 */
#include <signal.h>
#include <sys/prctl.h>
#include <time.h>

#include "workloads.h"

#define FRAME_NS	MSEC
#define PAUSE_MS	3
#define REFRESH_NS	(1000 * MSEC / 60)

static int by_value(const void *a, const void *b)
{
	return (*(uint64_t *)a > *(uint64_t *)b) - (*(uint64_t *)a < *(uint64_t *)b);
}

static void frame_loop(const struct params *params, struct job *job, struct result *result)
{
	uint64_t *late = calloc(params->work_ms / PAUSE_MS + 1, sizeof(*late));
	struct area area;
	size_t frames = 0;

	if (!late)
		err(1, "calloc");

	prctl(PR_SET_TIMERSLACK, 1);
	job_enter(job);
	area_create(&area, params->mib ? params->mib * MIB : MIB / 4);

	for (uint64_t end = now_ns() + params->work_ms * MSEC; now_ns() < end;) {
		uint64_t due;

		job_work(job, &area, FRAME_NS);
		due = now_ns() + PAUSE_MS * MSEC;
		sleep_ms(PAUSE_MS);
		late[frames++] = now_ns() - due;
	}

	qsort(late, frames, sizeof(*late), by_value);
	report(result, "frames_per_s", frames * 1000.0 / params->work_ms);
	report(result, "p99_wakeup_us", late[frames * 99 / 100] / 1e3);
	report(result, "local_pct", percent(job->usage.local_ns, job->usage.cpu_ns));
}

/* A refresh is missed if no new frame is ready for it. */
static void paced_loop(const struct params *params, struct job *job, struct result *result)
{
	uint64_t start, refreshes = 0, frames = 0;
	struct area area;

	job_enter(job);
	area_create(&area, params->mib ? params->mib * MIB : MIB / 4);

	for (start = now_ns(); refreshes * REFRESH_NS < params->work_ms * MSEC; frames++) {
		uint64_t next;

		job_work(job, &area, params->frame_ms * MSEC);
		refreshes = (now_ns() - start) / REFRESH_NS + 1;
		next = start + refreshes * REFRESH_NS;
		clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME,
				&(struct timespec){ next / (1000 * MSEC), next % (1000 * MSEC) },
				NULL);
	}

	report(result, "missed_pct", percent(refreshes - frames, refreshes));
}

/* A build with a compile for each CPU that does not end, in a process group of its own. */
static pid_t start_build(const struct params *params)
{
	struct params build = { .jobs = topo.nr_cpus, .steps = 10000000, .seed = params->seed };
	pid_t pid = fork();

	if (pid < 0)
		err(1, "fork");
	if (!pid) {
		setpgid(0, 0);
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		run_make(&build, job_new(&(struct job_spec){}));
		_exit(1);
	}

	sleep_ms(500);
	return pid;
}

void run_frames(const struct params *params, struct result *result)
{
	struct result *shared = shared_alloc(sizeof(*shared));
	struct job *job;
	pid_t pid, build;

	start_hogs(params);

	job = job_new(&(struct job_spec){});
	build = params->build ? start_build(params) : 0;
	pid = fork();
	if (!pid) {
		(params->frame_ms ? paced_loop : frame_loop)(params, job, shared);
		_exit(0);
	}
	if (pid < 0 || wait_for(pid))
		errx(1, "the frame loop failed");

	*result = *shared;
	if (build) {
		kill(-build, SIGKILL);
		wait_for(build);
	}

	/* Only the hogs are left to wait for. */
	while (job <= &jobs[jobs_count()])
		job++->stop = 1;
	jobs_stop();
}
