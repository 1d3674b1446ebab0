/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The test runner, and what the cases ask of the machine.
 */
#ifndef SCHED_AFFINE_TEST_H
#define SCHED_AFFINE_TEST_H

#include <signal.h>

#include "job.h"

/*
 * @feature is the setting of a kernel.sched_affine_* sysctl under which the case
 * must fail, or NULL if only a kernel without the class makes it fail.
 *
 * A scenario first runs under SCHED_NORMAL, where its figures are printed and not judged.
 */
struct test {
	const char *name;
	void (*run)(void);
	const char *feature;
	bool scenario;
};

#define CASE(fn, feature)	{ #fn, fn, feature, false }
#define SCENARIO(fn, feature)	{ #fn, fn, feature, true }

int run_tests(const struct test *tests, int nr, int argc, char **argv);

void check_at(int line, bool ok, const char *fmt, ...) __printf(3, 4);
void check_range_at(int line, const char *what, double value, double min, double max);
void note_control(const char *what, double value);
void __noreturn skip(const char *why);
bool books_balance(void);

/* A failed check is reported, and the case goes on. */
#define CHECK(cond)	check_at(__LINE__, cond, "%s", #cond)
#define CHECK_EQ(value, expected) ({						\
	long long __v = (value), __e = (expected);				\
										\
	check_at(__LINE__, __v == __e, "%s is %lld, not %lld", #value, __v, __e); \
})

/* These also print the value when it is right. */
#define CHECK_RANGE(what, value, min, max) check_range_at(__LINE__, what, value, min, max)
#define CHECK_MIN(what, value, min)	CHECK_RANGE(what, value, min, 1e18)
#define CHECK_MAX(what, value, max)	CHECK_RANGE(what, value, -1e18, max)

/* Evaluate @cond every 20 ms, doing @pause in between. Gives the ms that it took, or more. */
#define WAIT_DOING(pause, cond, limit_ms) ({					\
	uint64_t __start = now_ns();						\
										\
	while (!(cond) && now_ns() - __start <= (limit_ms) * MSEC)		\
		pause;								\
	(double)(now_ns() - __start) / MSEC;					\
})
#define WAIT_FOR(cond, limit_ms)	WAIT_DOING(sleep_ms(20), cond, limit_ms)
#define WORK_UNTIL(area, cond, limit_ms) WAIT_DOING(work_for_ms(area, 20), cond, limit_ms)

/* scenario.c */
void need_root(void);
void need_nodes(int nr);
void need_all_nodes(int nr);
void need_even_nodes(int nr, int min_cpus);
void enter_class(void);
void become_nobody(void);
void in_child(void (*fn)(void));
void jobs_start_fixed(int nr, int home);
void occupy_node(int node, int policy);
void jobs_settle(int nr, const struct job_spec *spec);
pid_t fill_node(int node, long kb);

/* Of the jobs since the last jobs_measure(). */
double local_pct(void);
double busy_pct(unsigned int ms);
double node_pct(const struct job *job, int node);
int homed_on(int node);
void check_even_homes(void);

#define CGROUP_ROOT	"/sys/fs/cgroup"

/* settings.c. The runner undoes all of these after the case. */
void settings_init(void);
void settings_restore(void);
int set_number(const char *path, long value);
void set_flag(const char *path, bool on);
void set_tunable(const char *name, long value);
void set_numa_balancing(int mode);
void set_cpu_online(int cpu, bool online);
void set_node_online(const cpu_set_t *cpus, bool online);
const char *make_cgroup(const char *name, const char *controller);
void set_cpuset(const char *group, const cpu_set_t *cpus);
void set_quota(const char *group, const char *quota);
int join_cgroup(const char *group, pid_t pid);

#endif /* SCHED_AFFINE_TEST_H */
