// SPDX-License-Identifier: GPL-2.0
/*
 * The test runner. Each case runs in a process group of its own, and starts as a normal
 * task. Afterwards its tasks are killed, its settings are undone, and the class must
 * have as many tasks with a home as before, and pass its own recount.
 */
#include <sys/prctl.h>
#include <sys/wait.h>

#include "test.h"

#define CHECK_FILE	"/sys/kernel/debug/sched_affine_check"
#define TIMEOUT_S	900

static struct state {
	int failed;
	char skipped[128];
} *state;

static volatile sig_atomic_t interrupted;
static bool has_class;

void check_at(int line, bool ok, const char *fmt, ...)
{
	va_list ap;

	if (ok || getenv(CONTROL_ENV))
		return;

	printf("#   line %d: FAILED: ", line);
	va_start(ap, fmt);
	vprintf(fmt, ap);
	va_end(ap);
	printf("\n");
	state->failed = 1;
}

void check_range_at(int line, const char *what, double value, double min, double max)
{
	if (getenv(CONTROL_ENV))
		note_control(what, value);
	else
		ksft_print_msg("  %s: %.6g\n", what, value);

	check_at(line, value >= min, "less than %g", min);
	check_at(line, value <= max, "more than %g", max);
}

void note_control(const char *what, double value)
{
	ksft_print_msg("  under SCHED_NORMAL, %s: %.6g\n", what, value);
}

void skip(const char *why)
{
	snprintf(state->skipped, sizeof(state->skipped), "%s", why);
	_exit(0);
}

static void clean_up(pid_t group)
{
	kill(-group, SIGKILL);
	while (wait_for(-1) >= 0)
		;

	settings_restore();
	jobs_reset();
}

static void switch_off(const char *feature)
{
	char name[64];
	long value;

	if (feature && sscanf(feature, "%63[^=]=%ld", name, &value) == 2)
		set_tunable(name, value);
}

/* Does the kernel's recount agree with its pools? Without CONFIG_SCHED_AFFINE_DEBUG, yes. */
bool books_balance(void)
{
	return WAIT_FOR(read_value("mismatches", CHECK_FILE) <= 0, 2000) <= 2000 ||
	       read_value("mismatches", CHECK_FILE) <= 0;
}

/* Returns whether a check of the case itself has failed, as opposed to one of the runner. */
static bool run_once(const struct test *test, bool feature_off, bool control)
{
	long long homed = pools_sum("homed_tasks");
	pid_t pid = fork();
	int status = 0;
	bool failed;

	if (pid < 0)
		ksft_exit_fail_perror("fork");
	if (!pid) {
		setpgid(0, 0);
		signal(SIGINT, SIG_DFL);
		signal(SIGTERM, SIG_DFL);
		alarm(TIMEOUT_S);
		set_policy(0, SCHED_OTHER, 0);
		if (control)
			setenv(CONTROL_ENV, "1", 1);
		switch_off(feature_off ? test->feature : NULL);
		test->run();
		_exit(0);
	}

	while (waitpid(pid, &status, 0) < 0 && !interrupted)
		;
	clean_up(pid);
	if (interrupted)
		ksft_exit_fail_msg("interrupted\n");

	failed = state->failed;
	state->failed = 0;

	/* Without the class, a case ends with an error as soon as it asks for it. */
	if (!has_class && WIFEXITED(status))
		failed |= !!status;
	else
		CHECK_EQ(status, 0);
	CHECK(WAIT_FOR(pools_sum("homed_tasks") <= homed, 2000) <= 2000);
	CHECK(books_balance());

	/* Let the load fade before the next run. */
	sleep_ms(300);
	return failed;
}

static void run_case(const struct test *test, bool feature_off)
{
	bool failed;

	*state = (struct state){};
	ksft_print_msg("%s\n", test->name);

	if (test->scenario && !feature_off)
		run_once(test, false, true);
	failed = run_once(test, feature_off, false);

	if (state->skipped[0] && !failed && !state->failed)
		ksft_test_result_code(KSFT_SKIP, test->name, "%s", state->skipped);
	else
		ksft_test_result(failed == feature_off && !state->failed, "%s%s\n", test->name,
				 feature_off ? " fails with its feature off" : "");
}

static void on_interrupt(int sig)
{
	interrupted = sig;
}

/*
 * usage: TEST --list | [--feature-off] [CASE]...
 *
 * With --feature-off a case passes if one of its own checks fails without its feature,
 * and only the cases whose feature can be switched off on this kernel are run.
 */
int run_tests(const struct test *tests, int nr, int argc, char **argv)
{
	struct sigaction action = { .sa_handler = on_interrupt };
	bool feature_off, chosen[nr];
	int plan = 0;

	if (argc == 2 && !strcmp(argv[1], "--list")) {
		for (int i = 0; i < nr; i++)
			puts(tests[i].name);
		return 0;
	}

	jobs_init(argc, argv);
	setvbuf(stdout, NULL, _IOLBF, 0);
	has_class = !access("/proc/sched_affine", F_OK);
	feature_off = argc > 1 && !strcmp(argv[1], "--feature-off");

	for (int i = 0; i < nr; i++)
		chosen[i] = argc == 1 + feature_off;

	for (int arg = 1 + feature_off, i; arg < argc; arg++) {
		for (i = 0; i < nr && strcmp(argv[arg], tests[i].name); i++)
			;
		if (i == nr)
			errx(2, "there is no case '%s'", argv[arg]);
		chosen[i] = true;
	}

	for (int i = 0; i < nr; i++) {
		chosen[i] &= !feature_off || has_class == !!tests[i].feature;
		plan += chosen[i];
	}

	ksft_print_header();
	if (!has_class && !feature_off)
		ksft_exit_skip("needs CONFIG_SCHED_CLASS_AFFINE\n");
	ksft_set_plan(plan);

	state = shared_alloc(sizeof(*state));
	settings_init();
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);

	for (int i = 0; i < nr; i++)
		if (chosen[i])
			run_case(&tests[i], feature_off);

	ksft_finished();
}
