/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The kernel interfaces that the tests and the workloads use.
 */
#ifndef SCHED_AFFINE_SYS_H
#define SCHED_AFFINE_SYS_H

#include <err.h>
#include <errno.h>
#include <sched.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/types.h>
#include <unistd.h>

#include "kselftest.h"

/* Spelled out, so that a change of the ABI fails a test. */
#define POLICY_AFFINE		8
#define FLAG_RESET_ON_FORK	0x01
#define FLAG_KEEP_POLICY	0x08
#define FLAG_KEEP_PARAMS	0x10
#define FLAG_UTIL_CLAMP_MAX	0x40
#define FLAG_HOME_NODE		0x80
#define HOME_FIXED		0x01
#define HOME_TOGETHER		0x02

struct attr {
	uint32_t size;
	uint32_t policy;
	uint64_t flags;
	int32_t nice;
	uint32_t priority;
	uint64_t runtime;
	uint64_t deadline;
	uint64_t period;
	uint32_t util_min;
	uint32_t util_max;
	int32_t home;
	uint32_t home_flags;
};

#define MAX_NODES	64
#define MSEC		1000000ULL
#define MIB		(1UL << 20)

/* The machine. @node lists the nodes on which the caller may run. */
struct topology {
	int nr_nodes;
	int nr_cpus;
	int node[MAX_NODES];
	int cpus_on[MAX_NODES];
	int cores_on[MAX_NODES];
	int first_cpu[MAX_NODES];
	bool online[MAX_NODES];
	bool has_memory[MAX_NODES];
};

extern struct topology topo;

void read_topology(void);
void read_cpuset(cpu_set_t *set, const char *path_fmt, ...) __printf(2, 3);
void node_cpuset(int node, cpu_set_t *set);
int node_distance(int from, int to);
long node_meminfo_kb(int node, const char *key);

/*
 * While this is in the environment, a request for the class gives SCHED_NORMAL. Naming a
 * home moves the task there once, and its home is taken to be where it last ran.
 */
#define CONTROL_ENV	"SCHED_AFFINE_CONTROL"

/* These return 0 or an errno. */
int set_attr(pid_t pid, const struct attr *attr);
int get_attr(pid_t pid, struct attr *attr);
int set_policy(pid_t pid, int policy, int nice);
int set_home(pid_t pid, int node, int flags);
int pin(pid_t pid, int cpu);
int pin_to_node(pid_t pid, int node);
int unpin(pid_t pid);
int write_file(const char *value, const char *path_fmt, ...) __printf(2, 3);

/* These return -1 if there is no such thing. */
int home_of(pid_t pid);
int current_node(void);
long long read_value(const char *key, const char *path_fmt, ...) __printf(2, 3);
long long task_stat(pid_t tid, const char *key);
long long pool_stat(int node, const char *column);

long long pools_sum(const char *column);
long long vmstat(const char *key);
bool task_says(pid_t tid, const char *key, const char *word);

uint64_t now_ns(void);
uint64_t cpu_ns(void);
void sleep_ms(unsigned int ms);
void *shared_alloc(size_t bytes);
int wait_for(pid_t pid);

#endif /* SCHED_AFFINE_SYS_H */
