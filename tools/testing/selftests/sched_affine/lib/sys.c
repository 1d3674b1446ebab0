// SPDX-License-Identifier: GPL-2.0
/*
 * The kernel interfaces that the tests and the workloads use.
 */
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>

#include "sys.h"

#define NODE_DIR	"/sys/devices/system/node/node%d"
#define SIBLINGS_FILE	"/sys/devices/system/cpu/cpu%d/topology/core_cpus_list"
#define VMSTAT_FILE	"/proc/vmstat"

struct topology topo;
static cpu_set_t all_cpus;

#define format_path(path, fmt) do {			\
	va_list ap;					\
							\
	va_start(ap, fmt);				\
	vsnprintf(path, sizeof(path), fmt, ap);		\
	va_end(ap);					\
} while (0)

/* The allowed CPUs among those that a file lists. */
void read_cpuset(cpu_set_t *set, const char *path_fmt, ...)
{
	char path[PATH_MAX];
	int first, last;
	FILE *file;

	CPU_ZERO(set);
	format_path(path, path_fmt);
	file = fopen(path, "r");
	if (!file)
		return;

	while (fscanf(file, "%d", &first) == 1) {
		last = first;
		if (fgetc(file) == '-' && fscanf(file, "%d,", &last) != 1)
			break;
		while (first <= last)
			CPU_SET(first++, set);
	}

	fclose(file);
	CPU_AND(set, set, &all_cpus);
}

void node_cpuset(int node, cpu_set_t *set)
{
	read_cpuset(set, NODE_DIR "/cpulist", node);
}

long node_meminfo_kb(int node, const char *key)
{
	char prefix[64];

	snprintf(prefix, sizeof(prefix), "Node %d %s:", node, key);
	return read_value(prefix, NODE_DIR "/meminfo", node);
}

int node_distance(int from, int to)
{
	char path[PATH_MAX];
	int distance = -1;
	FILE *file;

	snprintf(path, sizeof(path), NODE_DIR "/distance", from);
	file = fopen(path, "r");
	if (!file)
		return -1;

	for (int node = 0; node <= to; node++)
		if (topo.online[node] && fscanf(file, "%d", &distance) != 1)
			distance = -1;

	fclose(file);
	return distance;
}

void read_topology(void)
{
	cpu_set_t set;

	if (sched_getaffinity(0, sizeof(all_cpus), &all_cpus))
		err(1, "sched_getaffinity");

	memset(&topo, 0, sizeof(topo));

	for (int node = 0; node < MAX_NODES; node++) {
		long total = node_meminfo_kb(node, "MemTotal");

		topo.online[node] = total >= 0;
		topo.has_memory[node] = total > 0;
		node_cpuset(node, &set);
		if (!CPU_COUNT(&set))
			continue;

		topo.node[topo.nr_nodes++] = node;
		topo.cpus_on[node] = CPU_COUNT(&set);
		topo.nr_cpus += CPU_COUNT(&set);
		while (!CPU_ISSET(topo.first_cpu[node], &set))
			topo.first_cpu[node]++;

		for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
			if (CPU_ISSET(cpu, &set))
				topo.cores_on[node] += read_value("", SIBLINGS_FILE, cpu) == cpu;
	}
}

static int set_control_attr(pid_t pid, const struct attr *attr)
{
	cpu_set_t allowed;

	if (!topo.nr_cpus)
		read_topology();

	if ((attr->flags & FLAG_HOME_NODE) && !sched_getaffinity(pid, sizeof(allowed), &allowed) &&
	    !pin_to_node(pid, attr->home))
		sched_setaffinity(pid, sizeof(allowed), &allowed);

	return set_policy(pid, SCHED_OTHER, attr->nice);
}

int set_attr(pid_t pid, const struct attr *attr)
{
	if (attr->policy == POLICY_AFFINE && getenv(CONTROL_ENV))
		return set_control_attr(pid, attr);

	return syscall(SYS_sched_setattr, pid, attr, 0) ? errno : 0;
}

int get_attr(pid_t pid, struct attr *attr)
{
	return syscall(SYS_sched_getattr, pid, attr, sizeof(*attr), 0) ? errno : 0;
}

int set_policy(pid_t pid, int policy, int nice)
{
	struct attr attr = {
		.size = sizeof(attr),
		.policy = policy,
		.nice = nice,
		.priority = policy == SCHED_FIFO,
	};

	return set_attr(pid, &attr);
}

int set_home(pid_t pid, int node, int flags)
{
	struct attr attr = {};

	get_attr(pid, &attr);
	attr = (struct attr){
		.size = sizeof(attr),
		.policy = POLICY_AFFINE,
		.flags = FLAG_HOME_NODE,
		.nice = attr.nice,
		.home = node,
		.home_flags = flags,
	};

	return set_attr(pid, &attr);
}

static int last_node_of(pid_t pid)
{
	char path[PATH_MAX], word[64] = "";
	FILE *file;

	snprintf(path, sizeof(path), "/proc/%d/stat", pid);
	file = fopen(path, "r");
	if (!file)
		return -1;

	/* The CPU is field 39. No task of the tests has a space in its name. */
	for (int field = 0; field < 39 && fscanf(file, "%63s", word) == 1; field++)
		;
	fclose(file);

	for (int node = 0; node < MAX_NODES; node++) {
		snprintf(path, sizeof(path), NODE_DIR "/cpu%s", node, word);
		if (!access(path, F_OK))
			return node;
	}
	return -1;
}

int home_of(pid_t pid)
{
	struct attr attr;

	if (getenv(CONTROL_ENV))
		return pid ? last_node_of(pid) : current_node();

	return get_attr(pid, &attr) || attr.policy != POLICY_AFFINE ? -1 : attr.home;
}

int pin(pid_t pid, int cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	return sched_setaffinity(pid, sizeof(set), &set) ? errno : 0;
}

int pin_to_node(pid_t pid, int node)
{
	cpu_set_t set;

	node_cpuset(node, &set);
	return sched_setaffinity(pid, sizeof(set), &set) ? errno : 0;
}

int unpin(pid_t pid)
{
	return sched_setaffinity(pid, sizeof(all_cpus), &all_cpus) ? errno : 0;
}

int current_node(void)
{
	unsigned int cpu, node;

	return getcpu(&cpu, &node) ? -1 : (int)node;
}

int write_file(const char *value, const char *path_fmt, ...)
{
	char path[PATH_MAX];
	int fd, ret;

	format_path(path, path_fmt);
	fd = open(path, O_WRONLY);
	if (fd < 0)
		return errno;

	ret = write(fd, value, strlen(value)) < 0 ? errno : 0;
	close(fd);
	return ret;
}

/* The number after @key at the start of a line, or the first in the file if @key is "". */
long long read_value(const char *key, const char *path_fmt, ...)
{
	char path[PATH_MAX], line[256];
	size_t len = strlen(key);
	long long value = -1;
	FILE *file;

	format_path(path, path_fmt);
	file = fopen(path, "r");
	if (!file)
		return -1;

	while (fgets(line, sizeof(line), file)) {
		if (!strncmp(line, key, len) && (!len || strchr(" \t:", line[len]))) {
			value = atoll(line + len + strspn(line + len, " \t:"));
			break;
		}
	}

	fclose(file);
	return value;
}

long long task_stat(pid_t tid, const char *key)
{
	return read_value(key, "/proc/%d/sched_affine", tid ?: gettid());
}

/* Does /proc/@tid/sched_affine have the line "@key @word"? */
bool task_says(pid_t tid, const char *key, const char *word)
{
	char line[128];

	snprintf(line, sizeof(line), "%s %s\n", key, word);
	return task_stat(tid, line) == 0;
}

long long pool_stat(int node, const char *column)
{
	FILE *file = fopen("/proc/sched_affine", "r");
	char line[1024], *word;
	long long value = -1;
	int index = 0;

	if (!file)
		return -1;

	if (fgets(line, sizeof(line), file))
		for (word = strtok(line, "\n "); word && strcmp(word, column);
		     word = strtok(NULL, "\n "))
			index++;

	while (fgets(line, sizeof(line), file)) {
		if (atoi(line) != node)
			continue;

		word = strtok(line, "\n ");
		while (word && index--)
			word = strtok(NULL, "\n ");
		value = word ? atoll(word) : -1;
		break;
	}

	fclose(file);
	return value;
}

long long pools_sum(const char *column)
{
	long long sum = 0;

	for (int node = 0; node < MAX_NODES; node++) {
		long long value = topo.online[node] ? pool_stat(node, column) : 0;

		sum += value > 0 ? value : 0;
	}

	return sum;
}

long long vmstat(const char *key)
{
	return read_value(key, VMSTAT_FILE);
}

static uint64_t clock_ns(clockid_t clock)
{
	struct timespec ts;

	clock_gettime(clock, &ts);
	return ts.tv_sec * 1000 * MSEC + ts.tv_nsec;
}

uint64_t now_ns(void)
{
	return clock_ns(CLOCK_MONOTONIC);
}

uint64_t cpu_ns(void)
{
	return clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

void sleep_ms(unsigned int ms)
{
	struct timespec ts = { ms / 1000, ms % 1000 * MSEC };

	while (nanosleep(&ts, &ts) && errno == EINTR)
		;
}

/* Zeroed memory that children share. */
void *shared_alloc(size_t bytes)
{
	void *mem = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	if (mem == MAP_FAILED)
		err(1, "mmap");
	return mem;
}

/* Reap the child @pid, or any for -1. Returns its exit status as a shell would. */
int wait_for(pid_t pid)
{
	int status;

	while (waitpid(pid, &status, 0) < 0)
		if (errno != EINTR)
			return -1;

	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
