// SPDX-License-Identifier: GPL-2.0
/*
 * affinectl set and unset: change every thread of some processes, or of a cgroup.
 *
 * A thread that has not been reached yet may start another, so the search is repeated
 * until it finds nothing to change. One that has been reached passes its policy on.
 */
#include <ftw.h>
#include <limits.h>
#include <linux/sched.h>

#include "affinectl.h"

#define CGROUP_ROOT	"/sys/fs/cgroup"
#define MAX_PASSES	100

static struct {
	bool enter;
	struct home home;
	struct ids pids;
	bool tree;
	char cgroup[PATH_MAX];
} request = { .home.node = -1 };

static struct {
	unsigned int changed, already, left, exited, failed;
} counts;

/* The threads of the pass under way, and those of all passes before it. */
static struct ids found, seen;

static bool read_cgroup(const char *path)
{
	char *text = read_file("%s/cgroup.threads", path) ?: read_file("%s/tasks", path);

	if (!text)
		return false;

	/* A thread of another pid namespace is listed as 0, which would mean the caller. */
	for (char *line = strtok(text, "\n"); line; line = strtok(NULL, "\n"))
		if (atoi(line) > 0)
			ids_add(&found, atoi(line));

	free(text);
	return true;
}

static int visit_cgroup(const char *path, const struct stat *st, int type, struct FTW *ftw)
{
	if (type == FTW_D)
		read_cgroup(path);
	return 0;
}

/* Add the descendants of @pids to it. */
static void add_descendants(struct ids *pids)
{
	struct ids all = {};
	size_t before;
	pid_t *parents;

	list_ids(&all, "/proc");
	parents = calloc(all.nr + 1, sizeof(*parents));
	if (!parents)
		err(1, NULL);

	for (size_t i = 0; i < all.nr; i++) {
		char *status = read_file("/proc/%d/status", all.id[i]);

		parents[i] = key_number(status, "PPid");
		free(status);
	}

	do {
		before = pids->nr;
		for (size_t i = 0; i < all.nr; i++)
			if (ids_has(pids, parents[i]))
				ids_add(pids, all.id[i]);
	} while (pids->nr != before);

	free(parents);
	free(all.id);
}

static void find_threads(void)
{
	found.nr = 0;

	if (request.cgroup[0]) {
		nftw(request.cgroup, visit_cgroup, 16, FTW_PHYS | FTW_MOUNT);
		return;
	}

	/* The set only grows, so a descendant is kept if its parent exits. */
	if (request.tree)
		add_descendants(&request.pids);

	for (size_t i = 0; i < request.pids.nr; i++)
		list_ids(&found, "/proc/%d/task", request.pids.id[i]);
}

static bool needs_change(pid_t tid, int policy, bool first_pass)
{
	bool inside = policy == POLICY_AFFINE;

	if (inside != request.enter)
		return true;
	if (!request.enter || !request.home.given)
		return false;

	/* A task born since then has been placed afresh, unless the home is fixed. */
	return first_pass || (request.home.fixed && !has_fixed_home(tid, request.home.node));
}

static void change_thread(pid_t tid, bool first_pass)
{
	int policy = get_policy(tid), error;

	if (policy < 0) {
		counts.exited++;
	} else if (policy == SCHED_FIFO || policy == SCHED_RR || policy == SCHED_DEADLINE ||
		   policy == SCHED_IDLE) {
		counts.left++;
	} else if (!needs_change(tid, policy, first_pass)) {
		counts.already++;
	} else {
		error = request.enter ? enter_class(tid, &request.home) : leave_class(tid);
		if (!error)
			counts.changed++;
		else if (error == ESRCH)
			counts.exited++;
		else if (counts.failed++ < 10)
			warnx("task %d: %s", tid, explain(error, tid, &request.home));
	}
}

static bool change_all(void)
{
	for (int pass = 0; pass < MAX_PASSES; pass++) {
		unsigned int before = counts.changed + counts.exited;

		find_threads();
		for (size_t i = 0; i < found.nr; i++) {
			if (ids_has(&seen, found.id[i]))
				continue;
			ids_add(&seen, found.id[i]);
			change_thread(found.id[i], !pass);
		}

		/* A thread that has exited may have started another first, but not for ever. */
		if (counts.changed + counts.exited == before)
			return true;
	}

	warnx("new tasks still appear after %d passes; some may have been missed", MAX_PASSES);
	return false;
}

/* Accept a directory, or a path as /proc/PID/cgroup shows it. */
static void choose_cgroup(const char *path)
{
	char rooted[PATH_MAX];

	snprintf(rooted, sizeof(rooted), CGROUP_ROOT "/%s", path);
	if (*path && ((read_cgroup(path) && realpath(path, request.cgroup)) ||
		      (read_cgroup(rooted) && realpath(rooted, request.cgroup))))
		return;

	errx(1, "'%s' is not a cgroup that can be read, nor is it one below " CGROUP_ROOT, path);
}

static int change(int argc, char **argv)
{
	static const struct option options[] = {
		{ "home", required_argument, NULL, 'H' },
		{ "fixed", no_argument, NULL, 'f' },
		{ "pid", no_argument, NULL, 'p' },
		{ "tree", no_argument, NULL, 't' },
		{ "cgroup", required_argument, NULL, 'c' },
		{ "help", no_argument, NULL, 'h' },
		{}
	};
	const char *cgroup = NULL;
	bool complete;
	int option;

	while ((option = next_option(argc, argv, ":hH:fptc:", options)) != -1) {
		if (option == 't')
			request.tree = true;
		else if (option == 'c')
			cgroup = optarg;
		else
			parse_home_option(&request.home, option);
	}

	for (int i = optind; i < argc; i++)
		ids_add(&request.pids, parse_number("pid", argv[i], 1, INT_MAX));

	if (!cgroup == !request.pids.nr)
		usage_error("%s needs either pids or a cgroup", argv[0]);
	if (request.home.given && !request.enter)
		usage_error("unset takes no home");

	require_class();
	if (cgroup)
		choose_cgroup(cgroup);
	for (size_t i = 0; i < request.pids.nr; i++)
		if (get_policy(request.pids.id[i]) < 0)
			err(1, "pid %d", request.pids.id[i]);

	complete = change_all();

	printf("%u changed, %u already so, ", counts.changed, counts.already);
	printf("%u left alone (real-time, deadline or idle), ", counts.left);
	printf("%u exited, %u failed\n", counts.exited, counts.failed);

	return counts.failed || !complete;
}

int cmd_set(int argc, char **argv)
{
	request.enter = true;
	return change(argc, argv);
}

int cmd_unset(int argc, char **argv)
{
	return change(argc, argv);
}
