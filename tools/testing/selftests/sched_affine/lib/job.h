/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Jobs: tasks that work on their memory and record where they ran.
 */
#ifndef SCHED_AFFINE_JOB_H
#define SCHED_AFFINE_JOB_H

#include "area.h"

#define MAX_JOBS	2048

/* Where a job's CPU time went. @local_ns weighs it by the share of pages on the same node. */
struct usage {
	uint64_t cpu_ns;
	uint64_t local_ns;
	uint64_t big_ns;	/* on CPUs of the largest capacity */
	uint64_t moves;
	uint64_t pages_moved;	/* of those that area_locate() probes */
	uint64_t node_ns[MAX_NODES];
};

enum job_start { BY_EXEC, BY_FORK, BY_THREAD };

/* How a job sets itself up. All zeroes is a hog that inherits everything. */
struct job_spec {
	enum job_start start;
	size_t bytes;
	uint64_t work_ns;
	int nice;
	bool set_policy;
	int policy;
	bool set_home;
	int home;
	int home_flags;
	bool pin;
	int cpu;
	bool bind;
	int node;
	bool displace;
	char cgroup[64];
	char file[128];
	/* Add the usage to this job's instead, if not 0. */
	int owner;
};

struct job {
	struct job_spec spec;
	pid_t tid;
	int ready;
	int stop;
	int first_node;
	int last_cpu;
	int last_home;
	uint64_t start_ns;
	uint64_t end_ns;
	struct usage usage;
	struct usage mark;
};

/* The jobs of a run, which all its processes share. Index 0 is not used. */
extern struct job *jobs;

#define for_each_job(job) \
	for (struct job *job = &jobs[1]; job <= &jobs[jobs_count()]; job++)

void jobs_init(int argc, char **argv);
void jobs_reset(void);
int jobs_count(void);
bool jobs_modelled(void);
void jobs_set_remote_cost(double cost);
double jobs_best_speed(int nr);
int core_of(int cpu);
double capacity_of(int cpu);

struct job *job_new(const struct job_spec *spec);
pid_t job_launch(struct job *job);
struct job *job_start(const struct job_spec *spec);
void jobs_start(int nr, const struct job_spec *spec);
void jobs_wait_ready(void);
void job_wait(struct job *job);
void job_stop(struct job *job);
void jobs_stop(void);

void job_enter(struct job *job);
void job_work(struct job *job, struct area *area, uint64_t work_ns);
void job_leave(struct job *job);
void work_for_us(struct area *area, unsigned int us);
void work_for_ms(struct area *area, unsigned int ms);

void jobs_mark(void);
void jobs_measure(unsigned int ms);
struct usage job_usage(const struct job *job);
struct usage jobs_usage(void);
double percent(double part, double whole);
int main_node(const struct usage *usage);

void timeline_start(void);
void timeline_runnable(uint64_t from_ns, uint64_t to_ns);
double timeline_wasted_pct(void);

#endif /* SCHED_AFFINE_JOB_H */
