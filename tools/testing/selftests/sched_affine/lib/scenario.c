// SPDX-License-Identifier: GPL-2.0
/*
 * The steps that many cases share: what they need, how they begin, and what they measure.
 */
#include <grp.h>
#include <linux/mempolicy.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "test.h"

#define NOBODY		65534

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

void need_even_nodes(int nr, int min_cpus)
{
	need_all_nodes(nr);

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

/* Leave @kb free on @node, with memory that a sleeping child holds. Returns that child. */
pid_t fill_node(int node, long kb)
{
	int *done = shared_alloc(sizeof(*done));
	unsigned long mask = 1UL << node;
	struct area area;
	pid_t pid;

	if (node_meminfo_kb(node, "MemTotal") > 4L << 20)
		skip("would fill a node of more than 4 GiB");

	pid = fork();
	if (!pid) {
		set_policy(0, SCHED_OTHER, 0);
		syscall(SYS_set_mempolicy, MPOL_PREFERRED, &mask, MAX_NODES + 1);
		area_reserve(&area, (node_meminfo_kb(node, "MemFree") - kb) * 1024, true);
		area_fill(&area);
		__atomic_store_n(done, 1, __ATOMIC_RELEASE);
		for (;;)
			pause();
	}

	WAIT_FOR(__atomic_load_n(done, __ATOMIC_ACQUIRE), 60000);
	return pid;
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
