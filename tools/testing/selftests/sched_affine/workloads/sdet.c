// SPDX-License-Identifier: GPL-2.0
/*
 * In the shape of SPEC's SDET, with which it shares nothing else: each user runs a
 * shuffled script of short commands on the files in a private directory. A step is
 * one exec'd command, or two at once as in a pipeline. "Local" means on the node of
 * the user's files.
 */
#include <fcntl.h>

#include "workloads.h"

#define MIN_MS		10
#define MAX_MS		70

/* Every script has the same steps, in another order. A third of them are pipelines. */
struct step {
	int ms[2];
};

static void make_script(struct step *steps, int nr, unsigned int seed)
{
	for (int i = 0; i < nr; i++) {
		steps[i].ms[0] = MIN_MS + (MAX_MS - MIN_MS) * i / nr;
		steps[i].ms[1] = i % 3 == 1 ? MIN_MS + MAX_MS - steps[i].ms[0] : 0;
	}

	for (int i = nr - 1; i > 0; i--) {
		int other = rand_r(&seed) % (i + 1);
		struct step step = steps[i];

		steps[i] = steps[other];
		steps[other] = step;
	}
}

static void make_file(const char *path, size_t bytes)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_EXCL, 0600);
	static const char block[16384];

	for (size_t done = 0; done < bytes; done += sizeof(block))
		if (write(fd, block, sizeof(block)) != sizeof(block))
			err(1, "%s", path);
	close(fd);
}

static void run_user(const struct params *params, struct job *user)
{
	struct job_spec spec = { .owner = user - jobs };
	struct step steps[params->steps];
	struct job *commands[2];
	char dir[96];

	job_enter(user);
	make_script(steps, params->steps, params->seed * MAX_JOBS + spec.owner);

	snprintf(dir, sizeof(dir), "%s/sdet.XXXXXX", getenv("TMPDIR") ?: "/tmp");
	if (!mkdtemp(dir))
		err(1, "%s", dir);
	snprintf(spec.file, sizeof(spec.file), "%s/data", dir);
	make_file(spec.file, params->mib ? params->mib * MIB : MIB / 8);

	commands[0] = job_new(&spec);
	commands[1] = job_new(&spec);

	for (struct step *step = steps; step < steps + params->steps; step++) {
		for (int i = 0; i < 2 && step->ms[i]; i++) {
			commands[i]->spec.work_ns = step->ms[i] * MSEC;
			job_launch(commands[i]);
		}
		for (int i = 0; i < 2 && step->ms[i]; i++)
			job_wait(commands[i]);
	}

	unlink(spec.file);
	rmdir(dir);
	job_leave(user);
}

void run_sdet(const struct params *params, struct result *result)
{
	struct job_spec spec = { .bind = params->bind };
	uint64_t start = now_ns();
	struct usage usage;

	for (int i = 0; i < params->jobs; i++) {
		spec.node = topo.node[i % topo.nr_nodes];
		job_new(&spec);
	}

	for (int i = 1; i <= params->jobs; i++) {
		pid_t pid = fork();

		if (pid < 0)
			err(1, "fork");
		if (!pid) {
			run_user(params, &jobs[i]);
			_exit(0);
		}
	}

	for (int i = 0; i < params->jobs; i++)
		if (wait_for(-1))
			errx(1, "a user's script failed");

	usage = jobs_usage();
	report_usage(result, &usage, now_ns() - start);
}
