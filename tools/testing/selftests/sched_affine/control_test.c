// SPDX-License-Identifier: GPL-2.0
/*
 * What an operator relies on: the kill switch, the sysctls and the proc files.
 */
#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "lib/test.h"

#define SYSCTL	"/proc/sys/kernel/sched_affine_%s"

static const struct {
	const char *name;
	long max;
} knobs[] = {
	{ "enabled", 1 },
	{ "all", 1 },
	{ "placement", 3 },
	{ "imbalance_pct", 1000 },
	{ "attract", 1 },
	{ "steal_delay_ms", 1000 },
	{ "alloc_home", 1 },
	{ "balance_interval_ms", 60000 },
	{ "follow_memory", 1 },
	{ "migrate_rate_mb_per_s", 65536 },
	{ "rotate_lag_ms", 1000 },
};

static void kill_switch_stops_and_recovers(void)
{
	struct job_spec spec = { .bytes = MIB / 4, .set_home = true, .home_flags = HOME_FIXED };
	int first = topo.node[0], second = topo.node[1];
	long long moves;
	struct area area;

	need_even_nodes(2, 2);
	set_numa_balancing(0);
	for (int i = 0; i <= topo.nr_cpus; i++) {
		spec.home = topo.node[i % topo.nr_nodes];
		job_start(&spec);
	}
	sleep_ms(500);
	moves = pools_sum("rotate_in");
	sleep_ms(500);
	CHECK(pools_sum("rotate_in") > moves);

	set_tunable("enabled", 0);
	sleep_ms(20);
	moves = pools_sum("rotate_in") + pools_sum("return_in");

	/* Every call still works, and nothing comes of it. */
	for_each_job(job)
		CHECK(!set_home(job->tid, job->spec.home == first ? second : first, HOME_FIXED));
	CHECK_EQ(home_of(jobs[1].tid), second);
	CHECK_EQ(set_home(0, current_node() == first ? second : first, 0), 0);
	area_create(&area, MIB);
	CHECK(area_share(&area, home_of(0)) < 100);

	jobs_measure(1000);
	CHECK_MIN("all CPUs busy while off, %", busy_pct(1000), 95);
	CHECK_MAX("moves by the class 20 ms after",
		  pools_sum("rotate_in") + pools_sum("return_in") - moves, 0);

	/* Leave one pool's worth, with a home where they are not. */
	for_each_job(job)
		if (job->spec.home != first || job - jobs > topo.nr_cpus)
			job_stop(job);
	set_tunable("enabled", 1);
	sleep_ms(500);
	jobs_measure(500);
	CHECK_MIN("at home when on again, %", node_pct(NULL, second), 98);
}

/* Had its page tables been walked, the task would get the first node as its home. */
static void kill_switch_leaves_memory_unread(void)
{
	struct area area;

	need_nodes(2);
	set_numa_balancing(0);
	set_tunable("enabled", 0);
	pin_to_node(0, topo.node[0]);
	area_create(&area, 16 * MIB);
	pin_to_node(0, topo.node[1]);
	unpin(0);

	enter_class();
	CHECK_EQ(home_of(0), topo.node[1]);
}

static void sysctls_refuse_bad_values(void)
{
	static const char * const bad[] = { "-1", "4294967296", "on", "1x" };
	size_t found = 0;
	struct dirent *entry;
	char text[32];
	DIR *dir;

	need_root();
	dir = opendir("/proc/sys/kernel");
	while ((entry = readdir(dir)))
		found += !strncmp(entry->d_name, "sched_affine_", 13);
	CHECK_EQ(found, ARRAY_SIZE(knobs));

	for (size_t i = 0; i < ARRAY_SIZE(knobs); i++) {
		long long old = read_value("", SYSCTL, knobs[i].name);

		snprintf(text, sizeof(text), "%ld", knobs[i].max + 1);
		CHECK_EQ(write_file(text, SYSCTL, knobs[i].name), EINVAL);
		for (size_t j = 0; j < ARRAY_SIZE(bad); j++)
			CHECK_EQ(write_file(bad[j], SYSCTL, knobs[i].name), EINVAL);
		CHECK_EQ(read_value("", SYSCTL, knobs[i].name), old);
	}
}

/* Jobs that are placed, rotated, re-homed and migrated all end, with their memory intact. */
static void sysctls_work_at_both_ends(void)
{
	struct job_spec spec = { .bytes = 2 * MIB, .work_ns = 150 * MSEC };

	need_nodes(2);
	enter_class();

	for (size_t i = 0; i < ARRAY_SIZE(knobs); i++) {
		long old = read_value("", SYSCTL, knobs[i].name);
		long values[] = { 0, 1, knobs[i].max };

		for (int end = 0; end < 2 + (knobs[i].max > 1); end++) {
			set_tunable(knobs[i].name, values[end]);
			CHECK_EQ(read_value("", SYSCTL, knobs[i].name), values[end]);

			jobs_start(topo.nr_cpus + 1, &spec);
			jobs_wait_ready();
			set_home(jobs[1].tid, topo.node[home_of(jobs[1].tid) == topo.node[0]], 0);
			for_each_job(job)
				job_wait(job);
			jobs_reset();
		}
		set_tunable(knobs[i].name, old);
	}
}

static void task_file_accounts_for_run_time(void)
{
	int first = topo.node[0], second = topo.node[1];
	struct area area;
	char key[32];

	need_nodes(2);
	CHECK(task_says(0, "home", "-1") && task_says(0, "home_reason", "none"));
	area_create(&area, MIB / 4);
	pin_to_node(0, first);

	CHECK_EQ(set_home(0, first, HOME_FIXED), 0);
	work_for_ms(&area, 400);
	pin_to_node(0, second);
	work_for_ms(&area, 200);
	CHECK_EQ(set_home(0, second, HOME_FIXED), 0);
	work_for_ms(&area, 100);

	snprintf(key, sizeof(key), "node%d_runtime_ns", first);
	CHECK_RANGE("ms on the first node", task_stat(0, key) / 1e6, 350, 450);
	snprintf(key, sizeof(key), "node%d_runtime_ns", second);
	CHECK_RANGE("ms on the second", task_stat(0, key) / 1e6, 250, 350);
	CHECK_RANGE("ms away", task_stat(0, "away_ns") / 1e6, 170, 230);
	CHECK_EQ(task_stat(0, "home"), second);
	CHECK_EQ(task_stat(0, "home_fixed"), 1);
	CHECK_EQ(task_stat(0, "home_changes"), 1);
	CHECK(task_says(0, "home_reason", "named"));
}

static void pool_file_counts_tasks_and_guests(void)
{
	int home = topo.node[0], cpus = topo.cpus_on[home];
	long long homed = pool_stat(home, "homed_tasks"), borrowed = pool_stat(home, "borrow_out");

	need_even_nodes(2, 1);
	CHECK_EQ(set_home(0, home, HOME_FIXED), 0);
	sleep_ms(10);
	jobs_start(cpus + 1, &(struct job_spec){ .bytes = MIB / 4 });
	sleep_ms(1000);
	set_policy(0, SCHED_OTHER, 0);
	sleep_ms(100);

	CHECK_EQ(pool_stat(home, "cpus"), cpus);
	CHECK_EQ(pool_stat(home, "homed_tasks") - homed, cpus + 1);
	CHECK_RANGE("busy, % of a task", pool_stat(home, "busy_pct"), 100 * cpus + 90,
		    100 * cpus + 120);
	CHECK_EQ(pools_sum("guests"), 1);
	CHECK(pool_stat(home, "borrow_out") > borrowed);
}

static void files_are_readable_by_all_and_writable_by_none(void)
{
	static const char * const paths[] = {
		"/proc/sched_affine", "/proc/1/sched_affine", "/proc/1/task/1/sched_affine",
	};
	char text[8192] = {};
	struct stat st;

	become_nobody();

	for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
		CHECK(!stat(paths[i], &st) && (st.st_mode & 0777) == 0444);
		CHECK(read(open(paths[i], O_RDONLY), text, sizeof(text) - 1) > 0);
		CHECK(!strstr(text, "ffff") && !strstr(text, "0x") && !strstr(text, "ptrval"));
	}
}

static void task_file_is_safe_during_exit(void)
{
	char path[64], text[8192];

	enter_class();

	for (int i = 0; i < 300; i++) {
		pid_t pid = fork();
		int fd;

		if (!pid) {
			usleep(i % 30 * 20);
			_exit(0);
		}

		snprintf(path, sizeof(path), "/proc/%d/sched_affine", pid);
		fd = open(path, O_RDONLY);
		do
			CHECK(pread(fd, text, sizeof(text), 0) > 0 && !strncmp(text, "home ", 5));
		while (fd >= 0 && strncmp(text, "home -1", 7));

		wait_for(pid);
		CHECK(pread(fd, text, sizeof(text), 0) < 0 && errno == ESRCH);
		close(fd);
		if (fd < 0)
			break;
	}
}

static const struct test tests[] = {
	CASE(kill_switch_stops_and_recovers, "attract=0"),
	CASE(kill_switch_leaves_memory_unread, NULL),
	CASE(sysctls_refuse_bad_values, NULL),
	CASE(sysctls_work_at_both_ends, NULL),
	CASE(task_file_accounts_for_run_time, NULL),
	CASE(pool_file_counts_tasks_and_guests, "enabled=0"),
	CASE(files_are_readable_by_all_and_writable_by_none, NULL),
	CASE(task_file_is_safe_during_exit, NULL),
};

int main(int argc, char **argv)
{
	return run_tests(tests, ARRAY_SIZE(tests), argc, argv);
}
