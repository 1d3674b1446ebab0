// SPDX-License-Identifier: GPL-2.0
/*
 * Reading /proc, /sys and cgroup files, whose tasks may exit at any time.
 */
#include <dirent.h>
#include <fcntl.h>
#include <glob.h>
#include <stdarg.h>
#include <time.h>

#include "affinectl.h"

/* Make room in @array for one more than its @nr elements of @size. */
void *grow(void *array, size_t nr, size_t size)
{
	if (nr & (nr - 1))
		return array;

	return checked(reallocarray(array, nr ? 2 * nr : 1, size));
}

/* The contents of a file, to be freed, or NULL with errno set. */
char *read_file(const char *fmt, ...)
{
	char path[PATH_MAX], *text = NULL;
	size_t len = 0, size = 0;
	ssize_t got;
	va_list ap;
	int fd;

	va_start(ap, fmt);
	vsnprintf(path, sizeof(path), fmt, ap);
	va_end(ap);

	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return NULL;

	do {
		if (len + 1 >= size) {
			size = size ? 2 * size : 4096;
			text = checked(realloc(text, size));
		}
		got = read(fd, text + len, size - len - 1);
		len += got > 0 ? got : 0;
	} while (got > 0);

	close(fd);
	if (got < 0) {
		free(text);
		return NULL;
	}

	text[len] = 0;
	return text;
}

/* The value on the line of @text, which may be NULL, that starts with @key; or NULL. */
const char *find_key(const char *text, const char *key)
{
	size_t len = strlen(key);

	while (text && *text) {
		if (!strncmp(text, key, len) && (text[len] == ' ' || text[len] == ':'))
			return text + len + strspn(text + len, ": \t");

		text = strchr(text, '\n');
		text += !!text;
	}

	return NULL;
}

long long key_number(const char *text, const char *key)
{
	const char *value = find_key(text, key);

	return value ? atoll(value) : -1;
}

/* The number for @key in /proc/@tid/@file, or -1. */
long long task_number(pid_t tid, const char *file, const char *key)
{
	char *text = read_file("/proc/%d/%s", tid, file);
	long long value = key_number(text, key);

	free(text);
	return value;
}

/* A number in /proc/PID/stat, whose text may be NULL, counted as in proc(5); or -1. */
long long stat_field(const char *stat, int field)
{
	const char *at = stat ? strrchr(stat, ')') : NULL;

	for (int i = 2; at && i < field; i++)
		at = strchr(at + 1, ' ');

	return at ? atoll(at) : -1;
}

/* The sysctl kernel.sched_affine_@name, or -1 if it cannot be read. */
long tunable(const char *name)
{
	char *text = read_file(SYSCTL_PREFIX "%s", name);
	long value = text ? atol(text) : -1;

	free(text);
	return value;
}

int node_of_cpu(int cpu)
{
	static struct ids cpus[MAX_NODES];
	static int nr_nodes;
	glob_t found;

	if (!nr_nodes && !glob(NODE_DIR "/node[0-9]*/cpu[0-9]*", 0, NULL, &found)) {
		for (size_t i = 0; i < found.gl_pathc; i++) {
			int node, id;

			if (sscanf(found.gl_pathv[i], NODE_DIR "/node%d/cpu%d", &node, &id) != 2 ||
			    node >= MAX_NODES)
				continue;
			ids_add(&cpus[node], id);
			nr_nodes = node < nr_nodes ? nr_nodes : node + 1;
		}
		globfree(&found);
	}

	for (int node = 0; node < nr_nodes; node++)
		if (ids_has(&cpus[node], cpu))
			return node;
	return 0;
}

/* The seconds since boot. */
double now_s(void)
{
	struct timespec now;

	clock_gettime(CLOCK_BOOTTIME, &now);
	return now.tv_sec + now.tv_nsec / 1e9;
}

void sleep_s(double seconds)
{
	nanosleep(&(struct timespec){ seconds, (seconds - (long)seconds) * 1e9 }, NULL);
}

/* Where @id is in @ids, which is kept sorted, or where it would go. */
static size_t ids_find(const struct ids *ids, pid_t id)
{
	size_t low = 0, high = ids->nr;

	while (low < high) {
		size_t mid = (low + high) / 2;

		if (ids->id[mid] < id)
			low = mid + 1;
		else
			high = mid;
	}

	return low;
}

bool ids_has(const struct ids *ids, pid_t id)
{
	size_t at = ids_find(ids, id);

	return at < ids->nr && ids->id[at] == id;
}

void ids_add(struct ids *ids, pid_t id)
{
	size_t at = ids_find(ids, id);

	if (at < ids->nr && ids->id[at] == id)
		return;

	ids->id = grow(ids->id, ids->nr, sizeof(id));
	memmove(ids->id + at + 1, ids->id + at, (ids->nr++ - at) * sizeof(id));
	ids->id[at] = id;
}

/* Add the numbered entries of a directory to @ids. Returns false if it cannot be read. */
bool list_ids(struct ids *ids, const char *fmt, ...)
{
	char path[PATH_MAX];
	struct dirent *entry;
	va_list ap;
	DIR *dir;

	va_start(ap, fmt);
	vsnprintf(path, sizeof(path), fmt, ap);
	va_end(ap);

	dir = opendir(path);
	if (!dir)
		return false;

	while ((entry = readdir(dir)))
		if (atoi(entry->d_name) > 0)
			ids_add(ids, atoi(entry->d_name));

	closedir(dir);
	return true;
}
