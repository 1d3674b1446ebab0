/* SPDX-License-Identifier: GPL-2.0 */
#ifndef AFFINECTL_H
#define AFFINECTL_H

#include <err.h>
#include <errno.h>
#include <getopt.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <stdnoreturn.h>
#include <string.h>
#include <sys/types.h>
#include <unistd.h>

#define __printf(a, b)	__attribute__((__format__(__printf__, a, b)))

#define POLICY_AFFINE	8
#define POOLS_FILE	"/proc/sched_affine"
#define NODE_DIR	"/sys/devices/system/node"
#define MAX_NODES	1024

#define EXIT_USAGE	2

/* What --home, --fixed and --together ask for. @node is -1 if the kernel is to choose. */
struct home {
	bool given;
	int node;
	bool fixed;
	bool together;
};

/* main.c */
__printf(1, 2) noreturn void usage_error(const char *fmt, ...);
int next_option(int argc, char **argv, const char *shorts, const struct option *longs);
long parse_number(const char *what, const char *text, long min, long max);
bool parse_home_option(struct home *home, int option);

/* policy.c */
bool kernel_has_class(void);
void require_class(void);
int get_policy(pid_t tid);
bool has_fixed_home(pid_t tid, int node);
int enter_class(pid_t tid, const struct home *home);
int leave_class(pid_t tid);
const char *explain(int error, pid_t tid, const struct home *home);

/* procfs.c */
struct ids {
	pid_t *id;
	size_t nr;
};

void *grow(void *array, size_t nr, size_t size);
__printf(1, 2) char *read_file(const char *fmt, ...);
const char *find_key(const char *text, const char *key);
long long key_number(const char *text, const char *key);
void ids_add(struct ids *ids, pid_t id);
bool ids_has(const struct ids *ids, pid_t id);
__printf(2, 3) bool list_ids(struct ids *ids, const char *fmt, ...);

/* tasks.c */
struct task {
	pid_t pid;
	pid_t tid;
	char name[64];
	int home;
	int llc;
	bool fixed;
	char reason[24];
	char memory_state[24];
	long long home_ns;
	long long away_ns;
	long long home_changes;
	long long pages_moved;
	/* The process's memory on each node; NULL if the caller may not know. */
	long long *memory_kb;
	int nr_nodes;
};

struct tasks {
	struct task *task;
	size_t nr;
};

void read_tasks(struct tasks *tasks, const struct ids *pids);
void free_tasks(struct tasks *tasks);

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

/* print.c */
void print_cache_table(const struct caches *now, const struct caches *before,
		       const struct tasks *tasks);
void print_task_table(const struct tasks *tasks, size_t max_rows);
void print_task_json(const struct tasks *tasks);
void print_pool_table(void);
void print_pool_json(void);

int cmd_run(int argc, char **argv);
int cmd_set(int argc, char **argv);
int cmd_unset(int argc, char **argv);
int cmd_show(int argc, char **argv);
int cmd_top(int argc, char **argv);
int cmd_check(int argc, char **argv);

#endif /* AFFINECTL_H */
