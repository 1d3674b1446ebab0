/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The fixture of all cases, checks that log what they have measured, and main().
 *
 * A case starts as a normal task, in a process group of its own. Afterwards its tasks are
 * killed and its settings undone. The class must then have no more tasks than before, and
 * pass its own recount, and the kernel must not have warned.
 */
#ifndef SCHED_AFFINE_FIXTURE_H
#define SCHED_AFFINE_FIXTURE_H

#include <math.h>

#include "lib/scenario.h"

static FILE *failure_log;
#define TH_LOG_STREAM	failure_log

#include "kselftest_harness.h"

/* A case is ended by its alarm, after which the teardown runs, and not by the harness. */
#define ALARM_S			900
#undef TEST_TIMEOUT_DEFAULT
#define TEST_TIMEOUT_DEFAULT	(24 * 3600)

#define TAINT_FILE	"/proc/sys/kernel/tainted"

/* That of the running case, for the checks in its helpers, threads and children. */
static struct __test_metadata *_metadata;

#define EXPECT_RANGE(what, value, min, max) do {	\
	double measured = (value);			\
							\
	log_figure(what, measured);			\
	EXPECT_GE(measured, min);			\
	EXPECT_LE(measured, max);			\
} while (0)

#define EXPECT_MIN(what, value, min)	EXPECT_RANGE(what, value, min, INFINITY)
#define EXPECT_MAX(what, value, max)	EXPECT_RANGE(what, value, -INFINITY, max)

/* @wait is one of the macros that are built on WAIT_DOING(). */
#define EXPECT_IN_TIME(what, wait)	EXPECT_MIN("ms until " what, wait, 0)

/* Work on @area until it is on @node. */
#define EXPECT_ARRIVES(area, node, limit_ms) \
	EXPECT_IN_TIME("90% are there", WORK_UNTIL(area, area_share(area, node) >= 90, limit_ms))

void skip(const char *why)
{
	if (_metadata->exit_code == KSFT_FAIL)
		_exit(KSFT_FAIL);
	SKIP(_exit(KSFT_SKIP), "%s", why);
}

static pid_t begin_case(struct __test_metadata *metadata)
{
	_metadata = metadata;
	setpgid(0, 0);
	alarm(ALARM_S);
	set_policy(0, SCHED_OTHER, 0);
	return getpid();
}

/* Returns whether nothing of the case is left. */
static bool end_case(pid_t group)
{
	bool clean = WAIT_FOR(kill(-group, SIGKILL), 60000) >= 0;

	clean &= settings_restore();
	jobs_reset();

	/* Let the load decay before the next case. */
	sleep_ms(300);
	return clean;
}

/* @needs skips the case on a machine that cannot show what the suite is about. */
#define AFFINE_FIXTURE(name, needs)							\
	FIXTURE(name) { pid_t group; long long homed, taint; };				\
	FIXTURE_SETUP(name)								\
	{										\
		self->homed = pools_sum("homed_tasks");					\
		self->taint = read_value("", TAINT_FILE);				\
		self->group = begin_case(_metadata);					\
		need_class();								\
		(void)(needs);								\
	}										\
	FIXTURE_TEARDOWN_PARENT(name)							\
	{										\
		EXPECT_TRUE(end_case(self->group));					\
		EXPECT_EQ(read_value("", TAINT_FILE), self->taint);			\
		EXPECT_GE(WAIT_FOR(pools_sum("homed_tasks") <= self->homed, 2000), 0);	\
		EXPECT_TRUE(recount_agrees());						\
	}										\
	FIXTURE_DATA(name)

/* Log the figures of @body under SCHED_NORMAL. Its checks do not count. */
static inline void run_control(void (*body)(void))
{
	struct __test_metadata ignored = { .name = "", .results = _metadata->results };
	pid_t pid = fork();

	if (!pid) {
		begin_case(&ignored);
		failure_log = fopen("/dev/null", "w");
		setenv(CONTROL_ENV, "1", 1);
		body();
		_exit(0);
	}

	wait_for(pid);
	end_case(pid);
}

/* A case that first runs under SCHED_NORMAL for comparison, unless $NO_CONTROL is set. */
#define TEST_F_COMPARED(fixture, name)			\
	static void name(void);				\
	TEST_F(fixture, name)				\
	{						\
		if (!getenv("NO_CONTROL"))		\
			run_control(name);		\
		name();					\
	}						\
	static void name(void)

int main(int argc, char **argv)
{
	jobs_init(argc, argv);
	settings_init();
	failure_log = stdout;
	setvbuf(stdout, NULL, _IOLBF, 0);
	if (access(CHECK_FILE, R_OK))
		printf("# No recount: cannot read " CHECK_FILE "\n");

	return test_harness_run(argc, argv);
}

#endif /* SCHED_AFFINE_FIXTURE_H */
