// SPDX-License-Identifier: GPL-2.0
/*
 * In the shape of "make -j": a fixed number of exec'd compiles at a time, each of 20
 * to 200 ms on memory of its own, perhaps beside hogs.
 */
#include <sys/wait.h>

#include "workloads.h"

#define MIN_MS		20
#define MAX_MS		200

static struct job *reap(struct job *slots, int nr)
{
	int status;
	pid_t pid = wait(&status);

	for (int i = 0; i < nr && pid > 0 && !status; i++)
		if (slots[i].tid == pid)
			return &slots[i];

	errx(1, "a compile failed");
}

void run_make(const struct params *params, struct job *make)
{
	struct job_spec spec = { .bytes = params->mib ? params->mib * MIB : MIB / 4,
				 .owner = make - jobs };
	struct job *slots = job_new(&spec);
	unsigned int seed = params->seed;
	int running = 0;

	for (int i = 1; i < params->jobs; i++)
		job_new(&spec);

	for (int i = 0; i < params->steps; i++) {
		struct job *slot = running < params->jobs ? &slots[running++] :
							    reap(slots, params->jobs);

		slot->spec.work_ns = (MIN_MS + rand_r(&seed) % (MAX_MS - MIN_MS + 1)) * MSEC;
		job_launch(slot);
	}

	while (running--)
		reap(slots, params->jobs);
}

void run_build(const struct params *params, struct result *result)
{
	uint64_t hog_ns = 0;
	struct job *make;
	pid_t pid;

	start_hogs(params);
	if (!params->hogs)
		timeline_start();

	make = job_new(&(struct job_spec){});
	pid = fork();
	if (!pid) {
		run_make(params, make);
		job_leave(make);
		_exit(0);
	}
	if (pid < 0 || wait_for(pid))
		errx(1, "the build failed");

	report_usage(result, &make->usage, make->end_ns - make->start_ns);
	if (!params->hogs) {
		report(result, "wasted_pct", timeline_wasted_pct());
		return;
	}

	for (struct job *hog = &jobs[1]; hog < make; hog++)
		hog_ns += job_usage(hog).cpu_ns;
	for (struct job *hog = &jobs[1]; hog < make; hog++)
		hog->stop = 1;
	for (struct job *hog = &jobs[1]; hog < make; hog++)
		job_wait(hog);
	report(result, "hog_cpu_s", hog_ns / 1e9);
}
