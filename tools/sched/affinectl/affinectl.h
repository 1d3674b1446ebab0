/* SPDX-License-Identifier: GPL-2.0 */
#ifndef AFFINECTL_H
#define AFFINECTL_H

#include <errno.h>
#include <getopt.h>
#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <stdnoreturn.h>
#include <string.h>
#include <sys/types.h>
#include <unistd.h>

#define __printf(a, b)	__attribute__((__format__(__printf__, a, b)))
#define ARRAY_SIZE(a)	(sizeof(a) / sizeof(*(a)))

#define POLICY_AFFINE	8
#define POOLS_FILE	"/proc/sched_affine"
#define SYSCTL_PREFIX	"/proc/sys/kernel/sched_affine_"
#define NODE_DIR	"/sys/devices/system/node"
#define MAX_NODES	1024

#define EXIT_USAGE	2

/* text.c */
void print_escaped(FILE *file, const char *text);
void print_json_string(const char *text);
void print_label_value(const char *text);
__printf(1, 2) void complain(const char *fmt, ...);
__printf(2, 3) noreturn void die(int status, const char *fmt, ...);
__printf(1, 2) noreturn void usage_error(const char *fmt, ...);
void flush_output(void);
void *checked(void *allocated);

/* procfs.c */
struct ids {
	pid_t *id;
	size_t nr;
};

void *grow(void *array, size_t nr, size_t size);
__printf(1, 2) char *read_file(const char *fmt, ...);
const char *find_key(const char *text, const char *key);
long long key_number(const char *text, const char *key);
long long task_number(pid_t tid, const char *file, const char *key);
long long stat_field(const char *stat, int field);
long tunable(const char *name);
int node_of_cpu(int cpu);
double now_s(void);
void sleep_s(double seconds);
void ids_add(struct ids *ids, pid_t id);
bool ids_has(const struct ids *ids, pid_t id);
__printf(2, 3) bool list_ids(struct ids *ids, const char *fmt, ...);

/* What --home, --near, --fixed and --together ask for. @node is -1 if the kernel is to choose. */
struct home {
	bool given;
	int node;
	bool fixed;
	bool together;
	const char *device;
};

/* device.c */
const char *locate_device(struct home *home);

/* main.c */
int next_option(int argc, char **argv, const char *shorts, const struct option *longs);
long parse_number(const char *what, const char *text, long min, long max);
bool parse_home_option(struct home *home, int option);

/* policy.c */
bool kernel_has_class(void);
void require_class(void);
void note_kill_switch(void);
int get_policy(pid_t tid);
int home_of(pid_t tid);
bool has_fixed_home(pid_t tid, int node);
bool is_kernel_thread(pid_t tid);
int enter_class(pid_t tid, const struct home *home);
int leave_class(pid_t tid);
const char *explain(int error, pid_t tid, const struct home *home);

/* select.c */
struct thread {
	pid_t pid;
	pid_t tid;
};

struct threads {
	struct thread *thread;
	size_t nr;
};

/* The threads that a command is about. With neither pids nor a cgroup, those of the machine. */
struct selection {
	bool by_pid;
	struct ids pids;
	bool tree;
	bool group;
	const char *cgroup;
	char cgroup_dir[PATH_MAX];
	/* Only those whose home is this node, unless it is -1. */
	int from;
};

#define SELECTION_SHORTS	"ptgc:F:"

bool parse_selection_option(struct selection *selection, int option);
void parse_selection(struct selection *selection, int argc, char **argv);
void resolve_selection(struct selection *selection);
void find_threads(struct selection *selection, struct threads *threads);
bool selection_has_ended(const struct selection *selection);

/* memory.c */
enum kind { KIND_ANON, KIND_SHMEM, KIND_FILE, KIND_HUGETLB, NR_KINDS };

extern const char * const kind_names[NR_KINDS];

/* The memory of some processes. All figures are in KiB. */
struct memory {
	double on_node[MAX_NODES][NR_KINDS];
	int nr_nodes;
	/* How many of the processes could not be read. */
	int unreadable;
	/* The same without mapped files, and away from the home that read_memory() was given. */
	double movable, away;
	/* The parts of that which have a memory policy, are hugetlb, or are mapped by others. */
	double away_policy, away_hugetlb, away_shared;
	struct mapping *mappings;
	size_t nr_mappings;
};

long long *read_resident(struct thread thread, int nr_nodes);
void read_memory(struct memory *memory, struct thread thread, int home, double *data_kb);
void finish_memory(struct memory *memory);

/* tasks.c */
struct change {
	int from;
	int to;
	char reason[24];
	long long age_ms;
};

struct task {
	struct thread id;
	char name[64];
	int home;
	int llc;
	long long group;
	bool fixed;
	char reason[24];
	char memory_state[24];
	long long home_ns;
	long long away_ns;
	long long home_changes;
	long long pages_moved;
	struct change last_change;
	int nr_nodes;
	long long *runtime_ns;
	/* From read_details(). The memory is that of the process, and NULL if it is not known. */
	bool has_details;
	bool has_exited;
	long long *memory_kb;
	/* From read_activity(), under any policy. Without schedstats the wakeups are -1. */
	double started;
	long long cpu_ns;
	int last_node;
	long long wakeups;
	long long remote_wakeups;
};

/* In the order of their tids. */
struct tasks {
	struct task *task;
	size_t nr;
	/* Threads of a cgroup that exist, but that /proc does not show. */
	int hidden;
	/* When they were read, as now_s(). */
	double time;
};

void read_tasks(struct tasks *tasks, struct selection *selection);
struct task *find_task(const struct tasks *tasks, pid_t tid);
void read_details(struct tasks *tasks, struct task *task, const struct tasks *before);
void read_activity(struct task *task);
void free_tasks(struct tasks *tasks);

/* summary.c */
struct summary {
	size_t threads;
	size_t processes;
	int nr_nodes;
	int homed[MAX_NODES];
	double runtime_s[MAX_NODES];
	struct memory memory;
	/* Shares from 0 to 1, or negative if they are not known. */
	double local_runtime;
	double local_wakeups;
	bool counts_wakeups;
	/* The member whose home has changed last, or NULL. */
	const struct task *moved;
};

void summarize(struct summary *summary, struct tasks *tasks, const struct tasks *before);
int print_summary(const struct summary *summary);
void print_summary_json(const struct summary *summary);

/* caches.c */
struct cache {
	int first;
	int node;
	char *cpus;
	int nr_cpus;
	/* In clock ticks since boot. */
	long long busy;
	long long idle;
};

struct caches {
	struct cache *cache;
	size_t nr;
};

void read_caches(struct caches *caches);
void free_caches(struct caches *caches);

/* pools.c */
#define MAX_COLUMNS	256

/* /proc/sched_affine, whose header says which columns this kernel has. */
struct pools {
	char *text;
	char *rest;
	int nr_columns;
	char *name[MAX_COLUMNS];
	char *value[MAX_COLUMNS];
};

void open_pools(struct pools *pools);
bool next_pool(struct pools *pools);
long long pool_column(const struct pools *pools, const char *name);
int print_pool_table(void);
void print_pool_json(void);

/* print.c */
void print_cache_table(const struct caches *now, const struct caches *before,
		       const struct tasks *tasks);
void print_task_header(void);
void print_task_row(const struct task *task);
void print_task_json(const struct task *task);

/* wait.c */
bool wait_for_memory(const struct threads *threads, int node);

int cmd_run(int argc, char **argv);
int cmd_set(int argc, char **argv);
int cmd_unset(int argc, char **argv);
int cmd_show(int argc, char **argv);
int cmd_top(int argc, char **argv);
int cmd_metrics(int argc, char **argv);
int cmd_check(int argc, char **argv);

#endif /* AFFINECTL_H */
