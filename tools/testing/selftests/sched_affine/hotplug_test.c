// SPDX-License-Identifier: GPL-2.0
/*
 * CPUs and memory that go away and come back, and suspend.
 */
#include <glob.h>
#include <pthread.h>

#include "fixture.h"

AFFINE_FIXTURE(hotplug, NULL);

TEST_F_COMPARED(hotplug, node_goes_and_comes_back)
{
	int node = LAST;
	uint64_t *longest = shared_alloc(sizeof(*longest));
	struct job_spec spec = { .bytes = MIB / 8, .work_ns = 5 * MSEC };
	struct job *fixed, *command;
	cpu_set_t cpus;
	pid_t loop;

	need_even_nodes(2, 1);
	node_cpuset(node, &cpus);
	enter_class();
	jobs_start(topo.nr_cpus - 1, &hog);
	jobs_start_fixed(1, node);
	fixed = &jobs[jobs_count()];
	command = job_new(&spec);

	loop = fork();
	while (!loop) {
		job_launch(command);
		job_wait(command);
		if (now_ns() - command->start_ns > *longest)
			*longest = now_ns() - command->start_ns;
	}

	for (int i = 0; i < 50; i++) {
		set_node_online(&cpus, false);
		sleep_ms(i % 5 * 10);
		set_node_online(&cpus, true);
	}

	kill(loop, SIGKILL);
	EXPECT_MAX("longest command, ms", *longest / 1e6, 1000);
	sleep_ms(2000);
	jobs_measure(1000);
	EXPECT_MIN("the node busy, %", percent(jobs_usage().node_ns[node], 1e9 * CPU_COUNT(&cpus)),
		   90);
	EXPECT_EQ(home_of(fixed->tid), node);
	EXPECT_MIN("the fixed task at home, %", node_pct(fixed, node), 50);
}

static void *sleep_on_first_cpu(void *tid)
{
	pin(0, topo.first_cpu[home_of(0)]);
	__atomic_store_n((pid_t *)tid, gettid(), __ATOMIC_RELEASE);
	sleep_for_ever();
}

TEST_F(hotplug, sleeper_on_an_offline_cpu_moves_with_its_process)
{
	int home = LAST;
	static pid_t sleeper;
	struct area area;
	pthread_t thread;

	need_even_nodes(2, 2);
	EXPECT_EQ(set_home(0, home, 0), 0);
	area_create(&area, MIB / 4);
	pthread_create(&thread, NULL, sleep_on_first_cpu, &sleeper);
	WAIT_FOR(__atomic_load_n(&sleeper, __ATOMIC_ACQUIRE), 1000);
	sleep_ms(50);
	unpin(sleeper);
	EXPECT_EQ(home_of(sleeper), home);

	set_cpu_online(topo.first_cpu[home], false);
	jobs_start_fixed(topo.cpus_on[home], home);

	EXPECT_IN_TIME("it moves", WORK_UNTIL(&area, home_of(0) != home, 5000));
	EXPECT_EQ(home_of(sleeper), home_of(0));
}

/* For a machine that was booted with maxcpus=, and has not had the rest yet. */
TEST_F(hotplug, late_cpus_get_their_share)
{
	int before = topo.nr_cpus, possible = sysconf(_SC_NPROCESSORS_CONF);
	cpu_set_t all;

	if (sysconf(_SC_NPROCESSORS_ONLN) == possible)
		skip("needs offline CPUs");

	enter_class();
	jobs_settle(possible, &hog);

	for (int cpu = before; cpu < possible; cpu++)
		set_cpu_online(cpu, true);
	memset(&all, 0xff, sizeof(all));
	sched_setaffinity(0, sizeof(all), &all);
	read_topology();

	jobs_settle(0, &hog);
	EXPECT_MIN("all CPUs busy, %", busy_pct(1000), 95);
	sleep_ms(3000);
	jobs_measure(1000);
	EXPECT_TRUE(homes_are_even());
	EXPECT_MIN("local, %", local_pct(), 95);
}

TEST_F(hotplug, homes_survive_suspend)
{
	int before[MAX_JOBS];

	/* On a real machine this would take the devices down. */
	if (!jobs_modelled())
		skip("needs the emulated guest");
	need_even_nodes(2, 1);
	if (set_number("/sys/module/suspend/parameters/pm_test_delay", 0))
		skip("needs CONFIG_PM_DEBUG");

	enter_class();
	jobs_settle(topo.nr_cpus, &hog);
	for_each_job(job)
		before[job - jobs] = home_of(job->tid);

	EXPECT_EQ(write_file("processors", "/sys/power/pm_test"), 0);
	for (int i = 0; i < 3; i++) {
		EXPECT_EQ(write_file("mem", "/sys/power/state"), 0);
		sleep_ms(100);
	}
	EXPECT_EQ(write_file("none", "/sys/power/pm_test"), 0);

	jobs_settle(0, &hog);
	for_each_job(job)
		EXPECT_EQ(home_of(job->tid), before[job - jobs]);
	EXPECT_MIN("local, %", local_pct(), 98);
}

static void set_memory_online(const glob_t *blocks, bool online)
{
	for (size_t i = 0; i < blocks->gl_pathc; i++) {
		char path[96];

		snprintf(path, sizeof(path), "%s/online", blocks->gl_pathv[i]);
		EXPECT_EQ(online ? write_file("online_movable", "%s/state",
					      blocks->gl_pathv[i]) : set_number(path, 0), 0);
	}
}

TEST_F(hotplug, home_loses_all_its_memory)
{
	int home = LAST;
	struct area old, new;
	char pattern[96];
	glob_t blocks;

	need_root();
	need_nodes(2);
	snprintf(pattern, sizeof(pattern), "/sys/devices/system/node/node%d/memory[0-9]*", home);
	if (glob(pattern, 0, NULL, &blocks))
		skip("needs CONFIG_MEMORY_HOTREMOVE");
	for (size_t i = 0; i < blocks.gl_pathc; i++)
		if (read_value("Movable\n", "%s/valid_zones", blocks.gl_pathv[i]))
			skip("needs a last node whose memory is all movable");

	EXPECT_EQ(set_home(0, home, HOME_FIXED), 0);
	area_create(&old, 16 * MIB);
	EXPECT_MIN("at home, %", area_share(&old, home), 99);
	jobs_start(2, &(struct job_spec){ .bytes = 8 * MIB });

	for (int i = 0; i < 3; i++) {
		set_memory_online(&blocks, false);
		EXPECT_EQ(set_home(0, home, HOME_FIXED), 0);
		area_create(&new, 8 * MIB);
		work_for_ms(&new, 500);
		EXPECT_EQ(area_share(&new, home) + area_share(&old, home), 0);
		area_free(&new);
		set_memory_online(&blocks, true);
	}

	EXPECT_EQ(set_home(0, home, HOME_FIXED), 0);
	EXPECT_IN_TIME("the pages are back", WORK_UNTIL(&old, area_share(&old, home) >= 90, 30000));
	EXPECT_TRUE(area_intact(&old));
	jobs_stop();
}
