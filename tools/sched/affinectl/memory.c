// SPDX-License-Identifier: GPL-2.0
/*
 * On which nodes the memory of processes is, from numa_maps and smaps.
 *
 * Neither file says which pages are mapped, so a page that several processes map is counted
 * once by its share of the proportional set size. That leaves out the shares of processes that
 * are not asked about. But a file or segment has at least as many pages on a node as any one
 * process maps there, and the larger of the two figures is taken. hugetlb pages have no share,
 * and those that only one process maps are added to the second figure.
 */
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "affinectl.h"

const char * const kind_names[NR_KINDS] = { "anon", "shmem", "file", "hugetlb" };

/* The pages that one VMA has on one node. */
struct mapping {
	/* What is mapped. Without a device it is anonymous. */
	unsigned long long device, inode;
	int node;
	pid_t pid;
	enum kind kind;
	bool away, has_policy;
	double kb, share_kb, private_kb;
};

/* A VMA in smaps. */
struct vma {
	unsigned long long end, inode;
	unsigned int major, minor;
	char access[8];
	long long rss, pss, anonymous, private_hugetlb, shared_hugetlb;
};

/* Step *@at to the next "N<node>=<pages>" in its line of numa_maps. */
static bool next_node(const char **at, int *node, long long *kb)
{
	/* A file's name has its spaces escaped. */
	const char *size = strstr(*at, " kernelpagesize_kB=");

	while (size && (*at = strstr(*at + 1, " N"))) {
		if (sscanf(*at, " N%d=%lld", node, kb) == 2 && *node >= 0 && *node < MAX_NODES) {
			*kb *= atoll(strchr(size, '=') + 1);
			return true;
		}
	}

	return false;
}

/* The KiB that the process of @thread maps on each node, to be freed, or NULL. */
long long *read_resident(struct thread thread, int nr_nodes)
{
	char *text = read_file("/proc/%d/task/%d/numa_maps", thread.pid, thread.tid), *rest = text;
	long long *resident, kb;
	const char *at;
	int node;

	if (!text)
		return NULL;

	resident = checked(calloc(nr_nodes + 1, sizeof(*resident)));
	while ((at = strsep(&rest, "\n")))
		while (next_node(&at, &node, &kb))
			resident[node < nr_nodes ? node : nr_nodes] += kb;

	free(text);
	return resident;
}

/* Parse the VMA at *@rest in smaps, and step over it. */
static bool next_vma(char **rest, struct vma *vma)
{
	char *line = strsep(rest, "\n");

	if (!line || sscanf(line, "%*x-%llx %7s %*x %x:%x %llu", &vma->end, vma->access,
			    &vma->major, &vma->minor, &vma->inode) != 5)
		return false;

	while ((line = strsep(rest, "\n")) && !find_key(line, "VmFlags")) {
		if (find_key(line, "Rss"))
			vma->rss = key_number(line, "Rss");
		else if (find_key(line, "Pss"))
			vma->pss = key_number(line, "Pss");
		else if (find_key(line, "Anonymous"))
			vma->anonymous = key_number(line, "Anonymous");
		else if (find_key(line, "Private_Hugetlb"))
			vma->private_hugetlb = key_number(line, "Private_Hugetlb");
		else if (find_key(line, "Shared_Hugetlb"))
			vma->shared_hugetlb = key_number(line, "Shared_Hugetlb");
	}

	return true;
}

/* System V, memfd and shared anonymous memory are on a tmpfs that is mounted nowhere. */
static dev_t internal_tmpfs(void)
{
	static struct stat st;

	if (!st.st_dev) {
		int fd = memfd_create("affinectl", 0);

		fstat(fd, &st);
		close(fd);
	}

	return st.st_dev;
}

static bool is_shmem(const struct vma *vma, const char *mounts)
{
	char device[32];
	const char *at;

	snprintf(device, sizeof(device), " %u:%u /", vma->major, vma->minor);
	at = mounts && !vma->major ? strstr(mounts, device) : NULL;
	at = at ? strstr(at, " - ") : NULL;

	return makedev(vma->major, vma->minor) == internal_tmpfs() ||
	       (at && !strncmp(at, " - tmpfs ", strlen(" - tmpfs ")));
}

static enum kind kind_of(const struct vma *vma, const char *line, const char *mounts)
{
	if (strstr(line, " huge "))
		return KIND_HUGETLB;

	/* A private mapping of a file has both kinds, and goes by the larger part. */
	if (!vma->inode && !vma->minor)
		return KIND_ANON;
	if (2 * vma->anonymous > vma->rss)
		return KIND_ANON;

	return is_shmem(vma, mounts) ? KIND_SHMEM : KIND_FILE;
}

static void add_vma(struct memory *memory, struct mapping map, const struct vma *vma,
		    const char *line, int home, double *data_kb)
{
	long long kb;

	map.has_policy = strncmp(strchrnul(line, ' '), " default", strlen(" default"));
	if (map.kind != KIND_ANON) {
		map.device = makedev(vma->major, vma->minor);
		map.inode = vma->inode;
	}

	while (next_node(&line, &map.node, &kb)) {
		map.away = home >= 0 && map.node != home;
		if (map.kind == KIND_HUGETLB)
			map.private_kb = (double)kb * vma->private_hugetlb /
					 (vma->private_hugetlb + vma->shared_hugetlb ?: 1);
		else
			map.share_kb = vma->rss ? (double)kb * vma->pss / vma->rss : kb;
		map.kb = kb - map.private_kb;

		memory->mappings = grow(memory->mappings, memory->nr_mappings, sizeof(map));
		memory->mappings[memory->nr_mappings++] = map;

		if (data_kb && !strchr(vma->access, 'x'))
			data_kb[map.node] += kb;
	}
}

/* A file about the whole process. A first thread that has exited has no memory to show. */
static char *read_process_file(struct thread thread, const char *name)
{
	char *text = read_file("/proc/%d/%s", thread.pid, name);

	if (text && *text)
		return text;

	free(text);
	return read_file("/proc/%d/task/%d/%s", thread.pid, thread.tid, name);
}

/*
 * Add the process of @thread, whose @home may be -1, to @memory. Unless @data_kb is NULL, add
 * to it what the process maps on each node, less its code.
 */
void read_memory(struct memory *memory, struct thread thread, int home, double *data_kb)
{
	char *nodes = read_process_file(thread, "numa_maps"), *more_nodes = nodes, *line;
	bool forbidden = !nodes && errno == EACCES;
	char *smaps = read_process_file(thread, "smaps"), *more_smaps = smaps;
	char *mounts = read_process_file(thread, "mountinfo");
	struct vma vma = {};

	memory->unreadable += forbidden;

	/* Both are in the order of addresses, but a VMA may have grown or gone between them. */
	while ((line = strsep(&more_nodes, "\n")) && *line) {
		struct mapping map = { .pid = thread.pid };

		while (vma.end <= strtoull(line, NULL, 16))
			if (!next_vma(&more_smaps, &vma))
				vma = (struct vma){ .end = ULLONG_MAX };

		map.kind = kind_of(&vma, line, mounts);
		add_vma(memory, map, &vma, line, home, data_kb);
	}

	free(mounts);
	free(smaps);
	free(nodes);
}

#define COMPARE(field)	((x->field > y->field) - (x->field < y->field))

static int by_object(const struct mapping *x, const struct mapping *y)
{
	return COMPARE(device) ?: COMPARE(inode) ?: COMPARE(node);
}

static int by_process(const void *a, const void *b)
{
	const struct mapping *x = a, *y = b;

	return by_object(x, y) ?: COMPARE(pid);
}

/* @map has the sum of the shares, and the most that one process maps. */
static void count_pages(struct memory *memory, const struct mapping *map)
{
	double kb = map->private_kb +
		    (map->device && map->kb > map->share_kb ? map->kb : map->share_kb);

	memory->on_node[map->node][map->kind] += kb;
	if (map->node >= memory->nr_nodes)
		memory->nr_nodes = map->node + 1;

	if (map->kind == KIND_FILE)
		return;

	memory->movable += kb;
	if (!map->away)
		return;

	memory->away += kb;
	if (map->has_policy)
		memory->away_policy += kb;
	else if (map->kind == KIND_HUGETLB)
		memory->away_hugetlb += kb;
	else if (map->share_kb < 0.9 * map->kb)
		memory->away_shared += kb;
}

/* Add up the processes that have been read. */
void finish_memory(struct memory *memory)
{
	struct mapping *maps = memory->mappings;
	size_t nr = memory->nr_mappings;

	if (nr)
		qsort(maps, nr, sizeof(*maps), by_process);

	for (size_t i = 0; i < nr;) {
		struct mapping sum = maps[i];
		double process_kb = sum.kb;

		for (i++; i < nr && sum.device && !by_object(&sum, &maps[i]); i++) {
			process_kb = maps[i].kb + (maps[i].pid == maps[i - 1].pid ? process_kb : 0);
			sum.kb = process_kb > sum.kb ? process_kb : sum.kb;
			sum.share_kb += maps[i].share_kb;
			sum.private_kb += maps[i].private_kb;
			sum.away &= maps[i].away;
		}
		count_pages(memory, &sum);
	}

	free(maps);
	memory->mappings = NULL;
	memory->nr_mappings = 0;
}
