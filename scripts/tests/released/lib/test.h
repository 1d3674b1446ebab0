/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The checks and the runner that ../abi_test.c was written for.
 */
#include "lib/scenario.h"

struct test {
	const char *name;
	void (*run)(void);
};

#define CASE(fn, feature)	{ #fn, fn }

#define CHECK(cond)		((cond) ? (void)0 : errx(1, "line %d: %s", __LINE__, #cond))
#define CHECK_EQ(value, expected)	CHECK((value) == (expected))
#define CHECK_MIN(what, value, min)	CHECK((value) >= (min))

void skip(const char *why)
{
	errx(1, "%s", why);
}

static int run_tests(const struct test *tests, int nr, int argc, char **argv)
{
	jobs_init(argc, argv);
	settings_init();
	ksft_print_header();
	ksft_set_plan(nr);

	for (const struct test *test = tests; test < tests + nr; test++) {
		pid_t pid = fork();

		if (!pid) {
			setpgid(0, 0);
			test->run();
			_exit(0);
		}

		ksft_test_result(!wait_for(pid), "%s\n", test->name);
		WAIT_FOR(kill(-pid, SIGKILL), 60000);
		settings_restore();
		jobs_reset();
		sleep_ms(300);
	}

	ksft_finished();
}
