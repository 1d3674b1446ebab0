// SPDX-License-Identifier: GPL-2.0
/*
 * --near: the node of a device.
 */
#include <glob.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "affinectl.h"

#define NO_NODE		-1
#define MANY_NODES	-2

/* How many layers of bonds, VLANs, RAID and device mapper are followed. */
#define MAX_DEPTH	16

static int node_of_path(const char *path, int depth);

/* The node of the devices that the virtual one in @dir is made of. */
static int node_of_parts(const char *dir, int depth)
{
	char pattern[PATH_MAX + 64];
	int node = NO_NODE;
	glob_t parts;

	snprintf(pattern, sizeof(pattern), "%s/{slaves/*,multipath/*,lower_*}", dir);
	if (depth == MAX_DEPTH || glob(pattern, GLOB_BRACE, NULL, &parts))
		return NO_NODE;

	for (size_t i = 0; i < parts.gl_pathc; i++) {
		int part = node_of_path(parts.gl_pathv[i], depth + 1);

		if (part != NO_NODE)
			node = node == NO_NODE || node == part ? part : MANY_NODES;
	}

	globfree(&parts);
	return node;
}

/* A disk or an interface has no node of its own. Its controller, further up in sysfs, has. */
static int node_of_path(const char *path, int depth)
{
	char *dir = realpath(path, NULL), *slash;
	int node = NO_NODE;

	while (dir && node == NO_NODE && (slash = strrchr(dir, '/'))) {
		char *text = read_file("%s/numa_node", dir);

		node = text ? atoi(text) : node_of_parts(dir, depth);
		free(text);
		*slash = 0;
	}

	free(dir);
	return node;
}

static bool find_in_sysfs(const char *name, char *path, size_t size)
{
	static const char * const prefixes[] = {
		"/sys/class/net/", "/sys/class/block/",
		"/sys/bus/pci/devices/", "/sys/bus/pci/devices/0000:",
	};
	struct stat st;

	if (strchr(name, '/')) {
		if (stat(name, &st) || !(S_ISBLK(st.st_mode) || S_ISCHR(st.st_mode)))
			return false;

		snprintf(path, size, "/sys/dev/%s/%u:%u", S_ISBLK(st.st_mode) ? "block" : "char",
			 major(st.st_rdev), minor(st.st_rdev));
		return true;
	}

	for (size_t i = 0; *name && *name != '.' && i < ARRAY_SIZE(prefixes); i++) {
		snprintf(path, size, "%s%s", prefixes[i], name);
		if (!access(path, F_OK))
			return true;
	}

	return false;
}

static const char *find_node(const char *name, int *node)
{
	static char text[64];
	char path[PATH_MAX], *cpus;
	bool has_cpus;

	if (access(NODE_DIR, F_OK))
		return "cannot be looked up without " NODE_DIR;
	if (!find_in_sysfs(name, path, sizeof(path)))
		return "is no network interface, block device, PCI address or device file";

	*node = node_of_path(path, 0);
	if (*node == NO_NODE)
		return "has no node: it is virtual, or the firmware names none";
	if (*node == MANY_NODES)
		return "is made of devices on several nodes; name one of those";

	cpus = read_file(NODE_DIR "/node%d/cpulist", *node);
	has_cpus = cpus && *cpus != '\n';
	free(cpus);

	snprintf(text, sizeof(text), "is on node %d, which has no online CPU", *node);
	return has_cpus ? NULL : text;
}

/* If @home names a device, set its node. Returns NULL, or why that cannot be done. */
const char *locate_device(struct home *home)
{
	static char text[PATH_MAX];
	const char *trouble = home->device ? find_node(home->device, &home->node) : NULL;

	if (!trouble)
		return NULL;

	snprintf(text, sizeof(text), "'%s' %s", home->device, trouble);
	return text;
}
