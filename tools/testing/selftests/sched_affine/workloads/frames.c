// SPDX-License-Identifier: GPL-2.0
/*
 * A frame loop beside hogs: it works a little, sleeps a little, and notes how late it
 * wakes up.
 */
#include <sys/prctl.h>

#include "workloads.h"

#define FRAME_NS	MSEC
#define PAUSE_MS	3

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

void run_frames(const struct params *params, struct result *result)
{
	struct result *shared = shared_alloc(sizeof(*shared));
	struct job *job;
	pid_t pid;

	start_hogs(params);

	job = job_new(&(struct job_spec){});
	pid = fork();
	if (!pid) {
		frame_loop(params, job, shared);
		_exit(0);
	}
	if (pid < 0 || wait_for(pid))
		errx(1, "the frame loop failed");

	*result = *shared;
	job->stop = 1;
	jobs_stop();
}
