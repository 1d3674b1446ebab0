// SPDX-License-Identifier: GPL-2.0
/*
 * Which threads a command is about: processes, their descendants or groups, a cgroup, a node.
 */
#include <ftw.h>

#include "affinectl.h"

#define CGROUP_ROOT	"/sys/fs/cgroup"

/* Take in @option if it is one of SELECTION_SHORTS. */
bool parse_selection_option(struct selection *selection, int option)
{
	if (option == 't')
		selection->tree = true;
	else if (option == 'g')
		selection->group = true;
	else if (option == 'c')
		selection->cgroup = optarg;
	else if (option == 'F')
		selection->from = parse_number("node", optarg, 0, MAX_NODES - 1);
	else
		return option == 'p';

	return true;
}

/* Take in the pids that follow the options. */
void parse_selection(struct selection *selection, int argc, char **argv)
{
	for (int i = optind; i < argc; i++)
		ids_add(&selection->pids, parse_number("pid", argv[i], 1, INT_MAX));

	selection->by_pid = selection->pids.nr;
	if (selection->cgroup && selection->by_pid)
		usage_error("%s needs either pids or a cgroup", argv[0]);
	if ((selection->tree || selection->group) && !selection->by_pid && !selection->cgroup)
		usage_error("--%s needs a pid", selection->tree ? "tree" : "group");
}

/* Add the threads of the cgroup in @dir to @tids. */
static bool read_cgroup(struct ids *tids, const char *dir)
{
	char *text = read_file("%s/cgroup.threads", dir) ?: read_file("%s/tasks", dir);

	if (!text)
		return false;

	/* A thread of another pid namespace is listed as 0, which would mean the caller. */
	for (char *line = strtok(text, "\n"); line; line = strtok(NULL, "\n"))
		if (atoi(line) > 0)
			ids_add(tids, atoi(line));

	free(text);
	return true;
}

/* The cgroup may be a directory, or a path as /proc/PID/cgroup shows it. */
static void resolve_cgroup(struct selection *selection)
{
	const char *path = selection->cgroup;
	struct ids tids = {};
	char rooted[PATH_MAX];

	snprintf(rooted, sizeof(rooted), CGROUP_ROOT "/%s", path);
	if (!*path || !((read_cgroup(&tids, path) && realpath(path, selection->cgroup_dir)) ||
			(read_cgroup(&tids, rooted) && realpath(rooted, selection->cgroup_dir))))
		die(1, "'%s' is not a cgroup that can be read, nor is it one below " CGROUP_ROOT,
		    path);

	free(tids.id);
}

/* Fail unless all that is named exists. The id of a thread stands for its process. */
void resolve_selection(struct selection *selection)
{
	struct ids given = selection->pids;
	char dir[64];

	selection->pids = (struct ids){};
	for (size_t i = 0; i < given.nr; i++) {
		pid_t pid = task_number(given.id[i], "status", "Tgid");

		if (pid < 0)
			die(1, "pid %d: %s", given.id[i],
			    strerror(errno == ENOENT ? ESRCH : errno));
		ids_add(&selection->pids, pid);
	}
	free(given.id);

	if (selection->cgroup)
		resolve_cgroup(selection);

	snprintf(dir, sizeof(dir), NODE_DIR "/node%d", selection->from);
	if (selection->from >= 0 && !access(NODE_DIR, F_OK) && access(dir, F_OK))
		die(1, "node %d does not exist", selection->from);
}

/* Add the descendants of @pids to it, and forget those that are gone before a pid is reused. */
static void add_descendants(struct ids *pids)
{
	struct ids all = {};
	size_t before, kept = 0;
	pid_t *parents;

	list_ids(&all, "/proc");
	parents = checked(calloc(all.nr + 1, sizeof(*parents)));

	for (size_t i = 0; i < all.nr; i++) {
		char *stat = read_file("/proc/%d/stat", all.id[i]);

		parents[i] = stat_field(stat, 4);
		free(stat);
	}

	for (size_t i = 0; i < pids->nr; i++)
		if (ids_has(&all, pids->id[i]))
			pids->id[kept++] = pids->id[i];
	pids->nr = kept;

	do {
		before = pids->nr;
		for (size_t i = 0; i < all.nr; i++)
			if (ids_has(pids, parents[i]))
				ids_add(pids, all.id[i]);
	} while (pids->nr != before);

	free(parents);
	free(all.id);
}

static void add_thread(struct threads *threads, struct thread thread)
{
	threads->thread = grow(threads->thread, threads->nr, sizeof(thread));
	threads->thread[threads->nr++] = thread;
}

static void add_processes(struct threads *threads, const struct ids *pids)
{
	for (size_t i = 0; i < pids->nr; i++) {
		struct ids tids = {};

		list_ids(&tids, "/proc/%d/task", pids->id[i]);
		for (size_t t = 0; t < tids.nr; t++)
			add_thread(threads, (struct thread){ pids->id[i], tids.id[t] });
		free(tids.id);
	}
}

static void add_all(struct threads *threads)
{
	struct ids pids = {};

	list_ids(&pids, "/proc");
	add_processes(threads, &pids);
	free(pids.id);
}

/* nftw() passes no argument on. */
static struct ids in_cgroup;

static int visit_cgroup(const char *path, const struct stat *st, int type, struct FTW *ftw)
{
	if (type == FTW_D)
		read_cgroup(&in_cgroup, path);
	return 0;
}

static void add_cgroup(struct threads *threads, const char *dir)
{
	in_cgroup.nr = 0;
	nftw(dir, visit_cgroup, 16, FTW_PHYS | FTW_MOUNT);

	for (size_t i = 0; i < in_cgroup.nr; i++) {
		pid_t tid = in_cgroup.id[i], pid = task_number(tid, "status", "Tgid");

		add_thread(threads, (struct thread){ pid > 0 ? pid : tid, tid });
	}
}

static int by_value(const void *a, const void *b)
{
	long long x = *(const long long *)a, y = *(const long long *)b;

	return (x > y) - (x < y);
}

/* Add every thread that is in a group with one of @threads. */
static void add_groups(struct threads *threads)
{
	long long *groups = checked(calloc(threads->nr + 1, sizeof(*groups)));
	size_t nr = threads->nr;
	struct threads all = {};
	struct ids tids = {};

	for (size_t i = 0; i < nr; i++) {
		groups[i] = task_number(threads->thread[i].tid, "sched_affine", "group");
		ids_add(&tids, threads->thread[i].tid);
	}
	qsort(groups, nr, sizeof(*groups), by_value);

	add_all(&all);
	for (size_t i = 0; i < all.nr; i++) {
		long long group = task_number(all.thread[i].tid, "sched_affine", "group");

		if (group >= 0 && !ids_has(&tids, all.thread[i].tid) &&
		    bsearch(&group, groups, nr, sizeof(group), by_value))
			add_thread(threads, all.thread[i]);
	}

	free(all.thread);
	free(tids.id);
	free(groups);
}

/* Set @threads, which the caller frees, to those that are selected now. */
void find_threads(struct selection *selection, struct threads *threads)
{
	size_t kept = 0;

	*threads = (struct threads){};

	/* A descendant that has been found is kept if its parent exits. */
	if (selection->tree)
		add_descendants(&selection->pids);

	if (selection->cgroup)
		add_cgroup(threads, selection->cgroup_dir);
	else if (selection->by_pid)
		add_processes(threads, &selection->pids);
	else
		add_all(threads);

	if (selection->group)
		add_groups(threads);

	for (size_t i = 0; i < threads->nr; i++)
		if (selection->from < 0 || home_of(threads->thread[i].tid) == selection->from)
			threads->thread[kept++] = threads->thread[i];
	threads->nr = kept;
}

/* Have all the processes exited, whether reaped or not, or has the cgroup been removed? */
bool selection_has_ended(const struct selection *selection)
{
	if (selection->cgroup)
		return access(selection->cgroup_dir, F_OK);

	for (size_t i = 0; i < selection->pids.nr; i++) {
		char *status = read_file("/proc/%d/status", selection->pids.id[i]);
		const char *state = find_key(status, "State");
		bool alive = state && (*state != 'Z' || key_number(status, "Threads") > 1);

		free(status);
		if (alive)
			return false;
	}

	return selection->by_pid;
}
