// SPDX-License-Identifier: GPL-2.0
/*
 * Reading /proc, /sys and cgroup files, whose tasks may exit at any time.
 */
#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>

#include "affinectl.h"

/* Make room in @array for one more than its @nr elements of @size. */
void *grow(void *array, size_t nr, size_t size)
{
	if (nr & (nr - 1))
		return array;

	array = reallocarray(array, nr ? 2 * nr : 1, size);
	if (!array)
		err(1, NULL);
	return array;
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
			text = realloc(text, size);
			if (!text)
				err(1, NULL);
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
