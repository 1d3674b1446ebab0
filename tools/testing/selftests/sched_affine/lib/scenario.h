/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The steps that many cases share. One that cannot be done ends the case as a failure.
 */
#ifndef SCHED_AFFINE_SCENARIO_H
#define SCHED_AFFINE_SCENARIO_H

#include <signal.h>

#include "job.h"

/* Nodes with CPUs. */
#define FIRST		topo.node[0]
#define SECOND		topo.node[1]
#define SECOND_LAST	topo.node[topo.nr_nodes - 2]
#define LAST		topo.node[topo.nr_nodes - 1]

/* Do @pause until @cond holds. Gives the ms that it took, or -1 if that is over @limit_ms. */
#define WAIT_DOING(pause, cond, limit_ms) ({					\
	uint64_t __start = now_ns(), __ns;					\
										\
	while (!(cond) && now_ns() - __start <= (limit_ms) * MSEC)		\
		pause;								\
	__ns = now_ns() - __start;						\
	__ns > (limit_ms) * MSEC ? -1 : (double)__ns / MSEC;			\
})
#define WAIT_FOR(cond, limit_ms)	WAIT_DOING(sleep_ms(20), cond, limit_ms)
#define WORK_UNTIL(area, cond, limit_ms) WAIT_DOING(work_for_ms(area, 20), cond, limit_ms)

/* A job that is always runnable, and has too little memory to be held anywhere by it. */
extern const struct job_spec hog;

/* The harness provides this. */
void __noreturn skip(const char *why);

void need_class(void);
void need_root(void);
void need_nodes(int nr);
void need_all_nodes(int nr);
void need_even_nodes(int nr, int min_cores);
long fillable_kb(int node);

void log_figure(const char *what, double value);
void log_control(const char *what, double value);
bool recount_agrees(void);

void enter_class(void);
void become_nobody(void);
void in_child(void (*fn)(void));
pid_t fork_until_ready(void);
void child_is_ready(void);
void __noreturn sleep_for_ever(void);
void jobs_start_fixed(int nr, int home);
void occupy_node(int node, int policy);
void jobs_settle(int nr, const struct job_spec *spec);

pid_t fill_node(int node, long kb);
void start_on(int node, int flags, struct area *area, size_t bytes, bool huge);
void start_unnamed_on(int node, bool confined);
int open_on_disk(size_t bytes);

/* Of the jobs since the last jobs_measure(). */
double local_pct(void);
double busy_pct(unsigned int ms);
double node_pct(const struct job *job, int node);
int homed_on(int node);
bool homes_are_even(void);

#define CHECK_FILE	"/sys/kernel/debug/sched_affine_check"
#define CGROUP_ROOT	"/sys/fs/cgroup"

/* settings.c. The fixture undoes all of these after the case. */
void settings_init(void);
bool settings_restore(void);
int set_number(const char *path, long value);
void set_flag(const char *path, bool on);
void set_tunable(const char *name, long value);
void set_numa_balancing(int mode);
void set_cpu_online(int cpu, bool online);
void set_node_online(const cpu_set_t *cpus, bool online);
const char *make_cgroup(const char *name, const char *controller);
void set_cpuset(const char *group, const cpu_set_t *cpus);
void set_mems(const char *group, int node);
void set_quota(const char *group, const char *quota);
int join_cgroup(const char *group, pid_t pid);

#endif /* SCHED_AFFINE_SCENARIO_H */
