// SPDX-License-Identifier: GPL-2.0
/*
 * What an operator relies on: the kill switch, the sysctls and the proc files.
 */
#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "fixture.h"

AFFINE_FIXTURE(control, NULL);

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

TEST_F(control, kill_switch_stops_and_recovers)
{
	struct job_spec spec = { .bytes = MIB / 4, .set_home = true, .home_flags = HOME_FIXED };
	int first = FIRST, second = SECOND;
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
	EXPECT_GT(pools_sum("rotate_in"), moves);

	set_tunable("enabled", 0);
	sleep_ms(20);
	moves = pools_sum("rotate_in") + pools_sum("return_in");

	/* Every call still works, and nothing comes of it. */
	for_each_job(job)
		EXPECT_TRUE(!set_home(job->tid, job->spec.home == first ? second : first,
				      HOME_FIXED));
	EXPECT_EQ(home_of(jobs[1].tid), second);
	EXPECT_EQ(set_home(0, current_node() == first ? second : first, 0), 0);
	area_create(&area, MIB);
	EXPECT_LT(area_share(&area, home_of(0)), 100);

	jobs_measure(1000);
	EXPECT_MIN("all CPUs busy while off, %", busy_pct(1000), 95);
	EXPECT_MAX("moves by the class 20 ms after",
		   pools_sum("rotate_in") + pools_sum("return_in") - moves, 0);

	/* Leave one pool's worth, with a home where they are not. */
	for_each_job(job)
		if (job->spec.home != first || job - jobs > topo.nr_cpus)
			job_stop(job);
	set_tunable("enabled", 1);
	sleep_ms(500);
	jobs_measure(500);
	EXPECT_MIN("at home when on again, %", node_pct(NULL, second), 98);
}

/* Had its page tables been walked, the task would get the first node as its home. */
TEST_F(control, kill_switch_leaves_memory_unread)
{
	struct area area;

	need_nodes(2);
	set_numa_balancing(0);
	set_tunable("enabled", 0);
	pin_to_node(0, FIRST);
	area_create(&area, 16 * MIB);
	pin_to_node(0, SECOND);
	unpin(0);

	enter_class();
	EXPECT_EQ(home_of(0), SECOND);
}

TEST_F(control, sysctls_refuse_bad_values)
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
	EXPECT_EQ(found, ARRAY_SIZE(knobs));

	for (size_t i = 0; i < ARRAY_SIZE(knobs); i++) {
		long long old = read_value("", SYSCTL, knobs[i].name);

		snprintf(text, sizeof(text), "%ld", knobs[i].max + 1);
		EXPECT_EQ(write_file(text, SYSCTL, knobs[i].name), EINVAL);
		for (size_t j = 0; j < ARRAY_SIZE(bad); j++)
			EXPECT_EQ(write_file(bad[j], SYSCTL, knobs[i].name), EINVAL);
		EXPECT_EQ(read_value("", SYSCTL, knobs[i].name), old);
	}
}

/* Jobs that are placed, rotated, re-homed and migrated all end, with their memory intact. */
TEST_F(control, sysctls_work_at_both_ends)
{
	struct job_spec spec = { .bytes = 2 * MIB, .work_ns = 150 * MSEC };

	need_nodes(2);
	enter_class();

	for (size_t i = 0; i < ARRAY_SIZE(knobs); i++) {
		long old = read_value("", SYSCTL, knobs[i].name);
		long values[] = { 0, 1, knobs[i].max };

		for (int end = 0; end < 2 + (knobs[i].max > 1); end++) {
			set_tunable(knobs[i].name, values[end]);
			EXPECT_EQ(read_value("", SYSCTL, knobs[i].name), values[end]);

			jobs_start(topo.nr_cpus + 1, &spec);
			jobs_wait_ready();
			set_home(jobs[1].tid, topo.node[home_of(jobs[1].tid) == FIRST], 0);
			for_each_job(job)
				job_wait(job);
			jobs_reset();
		}
		set_tunable(knobs[i].name, old);
	}
}

TEST_F(control, task_file_accounts_for_run_time)
{
	int first = FIRST, second = SECOND;
	struct area area;
	char key[32];

	need_nodes(2);
	EXPECT_TRUE(task_says(0, "home", "-1") && task_says(0, "home_reason", "none"));
	area_create(&area, MIB / 4);
	pin_to_node(0, first);

	EXPECT_EQ(set_home(0, first, HOME_FIXED), 0);
	work_for_ms(&area, 400);
	pin_to_node(0, second);
	work_for_ms(&area, 200);
	EXPECT_EQ(set_home(0, second, HOME_FIXED), 0);
	work_for_ms(&area, 100);

	snprintf(key, sizeof(key), "node%d_runtime_ns", first);
	EXPECT_RANGE("ms on the first node", task_stat(0, key) / 1e6, 350, 450);
	snprintf(key, sizeof(key), "node%d_runtime_ns", second);
	EXPECT_RANGE("ms on the second", task_stat(0, key) / 1e6, 250, 350);
	EXPECT_RANGE("ms away", task_stat(0, "away_ns") / 1e6, 170, 230);
	EXPECT_EQ(task_stat(0, "home"), second);
	EXPECT_EQ(task_stat(0, "home_fixed"), 1);
	EXPECT_EQ(task_stat(0, "home_changes"), 1);
	EXPECT_TRUE(task_says(0, "home_reason", "named"));
}

TEST_F(control, pool_file_counts_homed_and_remote_tasks)
{
	int home = FIRST, cpus = topo.cpus_on[home];
	long long homed = pool_stat(home, "homed_tasks"), borrowed = pool_stat(home, "borrow_out");

	need_even_nodes(2, 1);
	EXPECT_EQ(set_home(0, home, HOME_FIXED), 0);
	sleep_ms(10);
	jobs_start(cpus + 1, &hog);
	sleep_ms(1000);
	set_policy(0, SCHED_OTHER, 0);
	sleep_ms(100);

	EXPECT_EQ(pool_stat(home, "cpus"), cpus);
	EXPECT_EQ(pool_stat(home, "homed_tasks") - homed, cpus + 1);
	EXPECT_RANGE("busy, % of a task", pool_stat(home, "busy_pct"), 100 * cpus + 90,
		     100 * cpus + 120);
	EXPECT_EQ(pools_sum("guests"), 1);
	EXPECT_GT(pool_stat(home, "borrow_out"), borrowed);
}

TEST_F(control, files_are_readable_by_all_and_writable_by_none)
{
	static const char * const paths[] = {
		"/proc/sched_affine", "/proc/1/sched_affine", "/proc/1/task/1/sched_affine",
	};
	char text[8192] = {};
	struct stat st;

	become_nobody();

	for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
		EXPECT_TRUE(!stat(paths[i], &st) && (st.st_mode & 0777) == 0444);
		EXPECT_GT(read(open(paths[i], O_RDONLY), text, sizeof(text) - 1), 0);
		EXPECT_TRUE(!strstr(text, "ffff") && !strstr(text, "0x") &&
			    !strstr(text, "ptrval"));
	}
}

TEST_F(control, task_file_is_safe_during_exit)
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
		do {
			EXPECT_TRUE(pread(fd, text, sizeof(text), 0) > 0 &&
				    !strncmp(text, "home ", 5));
		} while (fd >= 0 && strncmp(text, "home -1", 7));

		wait_for(pid);
		EXPECT_TRUE(pread(fd, text, sizeof(text), 0) < 0 && errno == ESRCH);
		close(fd);
		if (fd < 0)
			break;
	}
}
