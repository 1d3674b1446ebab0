// SPDX-License-Identifier: GPL-2.0
/*
 * The last-level caches of the machine, and how busy their CPUs are.
 */
#include "affinectl.h"

#define CPU_DIR		"/sys/devices/system/cpu"

/* The list of the CPUs that share the last cache of @cpu, to be freed, or NULL. */
static char *read_sharers(int cpu)
{
	char *list = NULL, *next;

	for (int i = 0; (next = read_file(CPU_DIR "/cpu%d/cache/index%d/shared_cpu_list", cpu, i));
	     i++) {
		free(list);
		list = next;
		list[strcspn(list, "\n")] = 0;
	}

	return list;
}

static struct cache *cache_of(struct caches *caches, int cpu)
{
	char *list = read_sharers(cpu);

	if (!list)
		return NULL;

	for (size_t i = 0; i < caches->nr; i++) {
		if (caches->cache[i].first == atoi(list)) {
			free(list);
			return &caches->cache[i];
		}
	}

	caches->cache = grow(caches->cache, caches->nr, sizeof(*caches->cache));
	caches->cache[caches->nr] = (struct cache){
		.first = atoi(list), .node = node_of_cpu(cpu), .cpus = list,
	};
	return &caches->cache[caches->nr++];
}

/* Finds none unless a node has several: the table of the pools would say the same. */
void read_caches(struct caches *caches)
{
	char *text = read_file("/proc/stat");
	bool several = false;

	*caches = (struct caches){};

	for (char *at = text; at && (at = strstr(at + 1, "\ncpu"));) {
		long long user, nice, system, idle, iowait, irq, softirq;
		struct cache *cache;
		int cpu;

		if (sscanf(at, "\ncpu%d %lld %lld %lld %lld %lld %lld %lld", &cpu, &user, &nice,
			   &system, &idle, &iowait, &irq, &softirq) != 8)
			continue;

		cache = cache_of(caches, cpu);
		if (cache) {
			cache->nr_cpus++;
			cache->busy += user + nice + system + irq + softirq;
			cache->idle += idle + iowait;
		}
	}

	for (size_t i = 0; i < caches->nr; i++)
		for (size_t j = 0; j < i; j++)
			several |= caches->cache[i].node == caches->cache[j].node;
	if (!several)
		free_caches(caches);

	free(text);
}

void free_caches(struct caches *caches)
{
	for (size_t i = 0; i < caches->nr; i++)
		free(caches->cache[i].cpus);
	free(caches->cache);
	*caches = (struct caches){};
}
