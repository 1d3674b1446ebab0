// SPDX-License-Identifier: GPL-2.0
/*
 * Changes to the machine: sysctls, cgroups and which CPUs are online. Each is noted
 * in shared memory, so that the fixture can undo it however the case ends.
 */
#include <sys/stat.h>

#include "scenario.h"

/* What a case has changed. A cgroup has no @value. */
struct undo {
	char path[96];
	char value[32];
};

static struct {
	int nr_undo;
	struct undo undo[128];
} *changes;

/* The price of a move depends on the last migration, which may have been an earlier case's. */
#define PAGE_NS_FILE	"/sys/kernel/debug/sched_affine_page_ns"
static char page_ns[24];

void settings_init(void)
{
	snprintf(page_ns, sizeof(page_ns), "%lld", read_value("", PAGE_NS_FILE));
	changes = shared_alloc(sizeof(*changes));
}

/* Returns whether all changes could be undone. */
bool settings_restore(void)
{
	bool restored = true;

	while (changes->nr_undo) {
		struct undo *undo = &changes->undo[--changes->nr_undo];

		if (*undo->value ? write_file(undo->value, "%s", undo->path) : rmdir(undo->path)) {
			ksft_print_msg("could not restore %s\n", undo->path);
			restored = false;
		}
	}

	write_file(page_ns, PAGE_NS_FILE);
	return restored;
}

static struct undo *remember(const char *path)
{
	for (int i = 0; i < changes->nr_undo; i++)
		if (!strcmp(changes->undo[i].path, path))
			return NULL;

	if (changes->nr_undo == ARRAY_SIZE(changes->undo))
		errx(1, "too many settings");

	changes->undo[changes->nr_undo] = (struct undo){};
	snprintf(changes->undo[changes->nr_undo].path, sizeof(changes->undo->path), "%s", path);
	return &changes->undo[changes->nr_undo++];
}

int set_number(const char *path, long value)
{
	long long old = read_value("", "%s", path);
	struct undo *undo;
	char text[32];

	need_root();
	if (old < 0)
		return ENOENT;

	undo = remember(path);
	if (undo)
		snprintf(undo->value, sizeof(undo->value), "%lld", old);

	snprintf(text, sizeof(text), "%ld", value);
	return write_file(text, "%s", path);
}

/* Like set_number(), for a file that says "true" or "false". */
void set_flag(const char *path, bool on)
{
	bool was_on = read_value("true\n", "%s", path) >= 0;
	struct undo *undo;

	need_root();
	undo = remember(path);
	if (undo)
		snprintf(undo->value, sizeof(undo->value), "%d", was_on);
	if (write_file(on ? "1" : "0", "%s", path))
		err(1, "%s", path);
}

void set_tunable(const char *name, long value)
{
	char path[96];

	snprintf(path, sizeof(path), "/proc/sys/kernel/sched_affine_%s", name);
	errno = set_number(path, value);
	if (errno)
		err(1, "%s = %ld", path, value);
}

void set_numa_balancing(int mode)
{
	if (set_number("/proc/sys/kernel/numa_balancing", mode) && mode)
		skip("needs CONFIG_NUMA_BALANCING");
}

void set_cpu_online(int cpu, bool online)
{
	char path[96];

	snprintf(path, sizeof(path), "/sys/devices/system/cpu/cpu%d/online", cpu);
	errno = set_number(path, online);
	if (errno == ENOENT)
		skip("needs CPU hotplug");
	if (errno)
		err(1, "%s = %d", path, online);
}

static bool root_enables(const char *controller)
{
	FILE *file = fopen(CGROUP_ROOT "/cgroup.subtree_control", "r");
	bool found = false;
	char word[32];

	if (!file)
		skip("needs cgroup v2 at " CGROUP_ROOT);

	while (fscanf(file, "%31s", word) == 1)
		found |= !strcmp(word, controller);

	fclose(file);
	return found;
}

/* Returns the path of a new cgroup that has @controller. */
const char *make_cgroup(const char *name, const char *controller)
{
	struct undo *undo;
	char text[96];

	need_root();

	if (!root_enables(controller)) {
		snprintf(text, sizeof(text), "+%s", controller);
		if (write_file(text, CGROUP_ROOT "/cgroup.subtree_control"))
			skip("needs a cgroup controller that is not there");

		undo = remember(CGROUP_ROOT "/cgroup.subtree_control") ?: &(struct undo){};
		snprintf(undo->value, sizeof(undo->value), "-%s", controller);
	}

	snprintf(text, sizeof(text), CGROUP_ROOT "/sched_affine_%s", name);
	if (mkdir(text, 0755))
		err(1, "%s", text);

	return remember(text)->path;
}

void set_node_online(const cpu_set_t *cpus, bool online)
{
	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
		if (CPU_ISSET(cpu, cpus))
			set_cpu_online(cpu, online);
}

void set_cpuset(const char *group, const cpu_set_t *cpus)
{
	char text[1024] = "";

	for (int cpu = 0; cpu < CPU_SETSIZE && strlen(text) < sizeof(text) - 8; cpu++)
		if (CPU_ISSET(cpu, cpus))
			sprintf(text + strlen(text), "%d,", cpu);
	if (write_file(text, "%s/cpuset.cpus", group))
		err(1, "cpuset.cpus = %s", text);
}

void set_mems(const char *group, int node)
{
	char text[16];

	snprintf(text, sizeof(text), "%d", node);
	if (write_file(text, "%s/cpuset.mems", group))
		err(1, "cpuset.mems = %s", text);
}

void set_quota(const char *group, const char *quota)
{
	if (write_file(quota, "%s/cpu.max", group))
		skip("needs CONFIG_CFS_BANDWIDTH");
}

/* Move the process @pid, or the caller for 0, to @group. */
int join_cgroup(const char *group, pid_t pid)
{
	char text[16];

	snprintf(text, sizeof(text), "%d", pid);
	return write_file(text, "%s/cgroup.procs", group);
}
