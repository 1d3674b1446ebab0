// SPDX-License-Identifier: GPL-2.0
/*
 * The steps that many cases share: what they need, how they begin, and what they measure.
 */
#include <fcntl.h>
#include <grp.h>
#include <limits.h>
#include <linux/magic.h>
#include <linux/mempolicy.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

#include "scenario.h"

#define NOBODY		65534

const struct job_spec hog = { .bytes = MIB / 4 };

void need_class(void)
{
	if (access("/proc/sched_affine", F_OK))
		skip("needs CONFIG_SCHED_CLASS_AFFINE");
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

/* The same for all nodes with CPUs, of which there must be @nr or more. */
void need_all_nodes(int nr)
{
	need_nodes(topo.nr_nodes > nr ? topo.nr_nodes : nr);
}

void need_even_nodes(int nr, int min_cores)
{
	need_all_nodes(nr);

	for (int i = 0; i < topo.nr_nodes; i++) {
		if (topo.cpus_on[topo.node[i]] * topo.nr_nodes != topo.nr_cpus)
			skip("needs nodes of equal size");
		if (topo.cores_on[topo.node[i]] < min_cores)
			skip("needs more cores on each node");
	}
}

/* The free memory of @node, for a case that is going to use it up. */
long fillable_kb(int node)
{
	if (node_meminfo_kb(node, "MemTotal") > 4L << 20)
		skip("would fill a node of more than 4 GiB");

	/*
	 * MemFree leaves out the page cache and the per-CPU lists. By default those lists may
	 * hold as much as the low watermark, and the OOM killer runs without draining them if
	 * there is nothing to reclaim. Give them their smallest limit; each refresh nears it.
	 */
	set_number("/proc/sys/vm/percpu_pagelist_high_fraction", INT_MAX);
	write_file("1", "/proc/sys/vm/drop_caches");
	for (int i = 0; i < 40; i++)
		write_file("1", "/proc/sys/vm/stat_refresh");

	return node_meminfo_kb(node, "MemFree");
}

void log_control(const char *what, double value)
{
	printf("#   under SCHED_NORMAL, %s: %.6g\n", what, value);
}

void log_figure(const char *what, double value)
{
	if (getenv(CONTROL_ENV))
		log_control(what, value);
	else
		printf("#   %s: %.6g\n", what, value);
}

/* Does the kernel's recount agree with its pools? Without CONFIG_SCHED_AFFINE_DEBUG, yes. */
bool recount_agrees(void)
{
	for (int i = 0; i < 100; i++) {
		if (read_value("mismatches", CHECK_FILE) <= 0)
			return true;
		sleep_ms(20);
	}
	return false;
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
	if (wait_for(pid))
		errx(1, "a child has failed");
}

static int ready_fd;

/* Like fork(), but the parent waits for the child to call child_is_ready(). */
pid_t fork_until_ready(void)
{
	int fds[2];
	pid_t pid = pipe(fds) ? -1 : fork();

	if (pid < 0)
		err(1, "fork");

	ready_fd = fds[1];
	if (pid && (close(fds[1]) || read(fds[0], &(char){ 0 }, 1) != 1))
		errx(1, "a child has failed to start");
	close(fds[0]);
	return pid;
}

void child_is_ready(void)
{
	if (write(ready_fd, "", 1) != 1)
		err(1, "write");
}

void sleep_for_ever(void)
{
	for (;;)
		pause();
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

/* Leave @kb free on @node, with memory that a sleeping child holds. Returns that child. */
pid_t fill_node(int node, long kb)
{
	long bytes = (fillable_kb(node) - kb) * 1024;
	pid_t pid = fork_until_ready();
	struct area area;

	if (pid)
		return pid;

	set_policy(0, SCHED_OTHER, 0);
	syscall(SYS_set_mempolicy, MPOL_PREFERRED, &(long){ 1L << node }, MAX_NODES + 1);
	area_reserve(&area, bytes, true);
	area_fill(&area);

	/* If the node is fragmented, some of the huge pages have come from another. */
	bytes = (fillable_kb(node) - kb) * 1024;
	if (bytes >= getpagesize()) {
		area_reserve(&area, bytes, false);
		area_fill(&area);
	}

	child_is_ready();
	sleep_for_ever();
}

/* Name @node as the home, fill @area there, and run until the class has seen it. */
void start_on(int node, int flags, struct area *area, size_t bytes, bool huge)
{
	if (set_home(0, node, flags))
		err(1, "home %d", node);

	area_reserve(area, bytes, huge);
	area_fill(area);
	work_for_ms(area, 100);
	WORK_UNTIL(area, task_says(0, "memory_state", "settled"), 3000);
}

/* Enter the class while running on @node. Unless @confined to that, it may choose another. */
void start_unnamed_on(int node, bool confined)
{
	pin_to_node(0, node);
	if (!confined)
		unpin(0);
	enter_class();
	unpin(0);
}

/* A nameless, sparse file in the working directory. */
int open_on_disk(size_t bytes)
{
	int fd = open(".", O_TMPFILE | O_RDWR, 0600);
	struct statfs fs;

	if (fd < 0 || fstatfs(fd, &fs) || fs.f_type == TMPFS_MAGIC || fs.f_type == RAMFS_MAGIC)
		skip("needs a working directory on a disk");
	if (ftruncate(fd, bytes))
		err(1, "ftruncate");
	return fd;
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

/* Is each node the home of its share of the jobs? */
bool homes_are_even(void)
{
	for (int i = 0; i < topo.nr_nodes; i++) {
		int node = topo.node[i], nr = homed_on(node);

		if (nr != jobs_count() * topo.cpus_on[node] / topo.nr_cpus) {
			log_figure("jobs on the first node with too many or too few", nr);
			return false;
		}
	}

	return true;
}
