// SPDX-License-Identifier: GPL-2.0
/*
 * The test runner. Each case runs in a process group of its own, and starts as a normal
 * task. Afterwards its tasks are killed, its settings are undone, and the class must
 * have as many tasks on its books as before, and pass its own recount.
 */
#include <fcntl.h>
#include <grp.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "test.h"

#define CHECK_FILE	"/sys/kernel/debug/sched_affine_check"
#define TIMEOUT_S	900
#define NOBODY		65534

static struct state {
	int failed;
	char skipped[128];
} *state;

static volatile sig_atomic_t interrupted;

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

void need_root(void)
{
	if (geteuid())
		skip("needs root");
}

/* Each of the first @nr nodes with CPUs must have memory too. */
void need_nodes(int nr)
{
	for (int i = 0; i < nr; i++)
		if (i >= topo.nr_nodes || !topo.has_memory[topo.node[i]])
			skip("needs more nodes with CPUs and memory");
}

void need_even_nodes(int nr, int min_cpus)
{
	need_nodes(topo.nr_nodes > nr ? topo.nr_nodes : nr);

	for (int i = 0; i < topo.nr_nodes; i++)
		if (topo.cpus_on[topo.node[i]] * topo.nr_nodes != topo.nr_cpus)
			skip("needs nodes of equal size");

	if (topo.nr_cpus < topo.nr_nodes * min_cpus)
		skip("needs more CPUs on each node");
	if (read_value("", "/sys/devices/system/cpu/smt/active") == 1)
		skip("needs SMT to be off");
}

void enter_class(void)
{
	errno = set_policy(0, POLICY_AFFINE, 0);
	if (errno)
		err(1, "SCHED_AFFINE");
}

void become_nobody(void)
{
	if (!geteuid() && (setgroups(0, NULL) || setgid(NOBODY) || setuid(NOBODY)))
		err(1, "setuid");
	prctl(PR_SET_DUMPABLE, 1);
}

/* Run part of a case in a child, whose checks count. */
void in_child(void (*fn)(void))
{
	pid_t pid = fork();

	if (!pid) {
		fn();
		_exit(0);
	}
	CHECK_EQ(wait_for(pid), 0);
}

/* Start @nr hogs with a fixed @home. */
void jobs_start_fixed(int nr, int home)
{
	struct job_spec spec = { .bytes = MIB / 4, .set_home = true, .home = home,
				 .home_flags = HOME_FIXED };

	jobs_start(nr, &spec);
}

/* Start @nr jobs, allow 2 s to settle, and measure all jobs for 1 s. */
void jobs_settle(int nr, const struct job_spec *spec)
{
	jobs_start(nr, spec);
	sleep_ms(2000);
	jobs_measure(1000);
}

/* Pin a hog of @policy to each CPU of @node. */
void occupy_node(int node, int policy)
{
	struct job_spec spec = { .bytes = MIB / 4, .pin = true, .set_policy = true,
				 .policy = policy };
	cpu_set_t cpus;

	node_cpuset(node, &cpus);
	for (spec.cpu = 0; spec.cpu < CPU_SETSIZE; spec.cpu++)
		if (CPU_ISSET(spec.cpu, &cpus))
			job_start(&spec);
	jobs_wait_ready();
}

double local_pct(void)
{
	struct usage usage = jobs_usage();

	return percent(usage.local_ns, usage.cpu_ns);
}

double busy_pct(unsigned int ms)
{
	return percent(jobs_usage().cpu_ns, (double)ms * MSEC * topo.nr_cpus);
}

double node_pct(const struct job *job, int node)
{
	struct usage usage = job ? job_usage(job) : jobs_usage();

	return percent(usage.node_ns[node], usage.cpu_ns);
}

/* How many jobs have, or ended with, their home on @node. */
int homed_on(int node)
{
	int nr = 0;

	for_each_job(job)
		nr += (job->end_ns ? job->last_home : home_of(job->tid)) == node;
	return nr;
}

void check_even_homes(void)
{
	for (int i = 0; i < topo.nr_nodes; i++)
		CHECK_EQ(homed_on(topo.node[i]), jobs_count() * topo.cpus_on[topo.node[i]] /
						 topo.nr_cpus);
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

static void run_once(const struct test *test, bool feature_off, bool control)
{
	long long homed = pools_sum("homed_tasks");
	int status = 0;
	pid_t pid = fork();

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

	CHECK_EQ(status, 0);
	CHECK(WAIT_FOR(pools_sum("homed_tasks") <= homed, 2000) <= 2000);
	CHECK(books_balance());

	/* Let the load fade before the next run. */
	sleep_ms(300);
}

static void run_case(const struct test *test, bool feature_off)
{
	*state = (struct state){};
	ksft_print_msg("%s\n", test->name);

	if (test->scenario && !feature_off)
		run_once(test, false, true);
	run_once(test, feature_off, false);

	if (state->skipped[0] && !state->failed)
		ksft_test_result_code(KSFT_SKIP, test->name, "%s", state->skipped);
	else
		ksft_test_result(state->failed == feature_off, "%s%s\n", test->name,
				 feature_off ? " fails with its feature off" : "");
}

static void on_interrupt(int sig)
{
	interrupted = sig;
}

/*
 * usage: TEST --list | [--feature-off] [CASE]...
 *
 * With --feature-off a case passes if it fails without its feature, and only the
 * cases whose feature can be switched off on this kernel are run.
 */
int run_tests(const struct test *tests, int nr, int argc, char **argv)
{
	bool has_class = !access("/proc/sched_affine", F_OK), feature_off, chosen[nr];
	struct sigaction action = { .sa_handler = on_interrupt };
	int plan = 0;

	if (argc == 2 && !strcmp(argv[1], "--list")) {
		for (int i = 0; i < nr; i++)
			puts(tests[i].name);
		return 0;
	}

	jobs_init(argc, argv);
	setvbuf(stdout, NULL, _IOLBF, 0);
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
