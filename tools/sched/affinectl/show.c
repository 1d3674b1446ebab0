// SPDX-License-Identifier: GPL-2.0
/*
 * affinectl show and top.
 */
#include <limits.h>
#include <sys/ioctl.h>
#include <time.h>

#include "affinectl.h"

/* The processes of the ids on the command line, which may be those of threads. */
static struct ids parse_pids(int argc, char **argv)
{
	struct ids pids = {};

	for (int i = optind; i < argc; i++) {
		pid_t id = parse_number("pid", argv[i], 1, INT_MAX);
		char *status = read_file("/proc/%d/status", id);

		if (!status)
			errx(1, "pid %d: %s", id, strerror(errno == ENOENT ? ESRCH : errno));

		ids_add(&pids, key_number(status, "Tgid"));
		free(status);
	}

	return pids;
}

int cmd_show(int argc, char **argv)
{
	static const struct option options[] = {
		{ "json", no_argument, NULL, 'j' },
		{ "pools", no_argument, NULL, 'P' },
		{ "pid", no_argument, NULL, 'p' },
		{ "help", no_argument, NULL, 'h' },
		{}
	};
	bool json = false, pools = false;
	struct tasks tasks;
	struct ids pids;
	int option;

	while ((option = next_option(argc, argv, ":hjPp", options)) != -1) {
		json |= option == 'j';
		pools |= option == 'P';
	}

	if (pools && optind < argc)
		usage_error("--pools takes no pid");

	require_class();

	if (pools) {
		(json ? print_pool_json : print_pool_table)();
		return 0;
	}

	pids = parse_pids(argc, argv);
	read_tasks(&tasks, &pids);
	if (json)
		print_task_json(&tasks);
	else
		print_task_table(&tasks, SIZE_MAX);

	free_tasks(&tasks);
	free(pids.id);
	return 0;
}

static int by_tid(const void *a, const void *b)
{
	return ((const struct task *)a)->tid - ((const struct task *)b)->tid;
}

static int busiest_first(const void *a, const void *b)
{
	const struct task *x = a, *y = b;
	long long diff = y->home_ns + y->away_ns - x->home_ns - x->away_ns;

	return diff ? (diff > 0) - (diff < 0) : by_tid(a, b);
}

/* Show @now with the times since @before, which is sorted by tid, and update @caches. */
static void print_update(const struct tasks *now, const struct tasks *before, struct caches *caches)
{
	struct tasks delta = { calloc(now->nr + 1, sizeof(struct task)), now->nr };
	struct caches old_caches = *caches;
	struct winsize window = {};
	size_t rows = SIZE_MAX, taken = 4;
	char *pools;

	if (!delta.task)
		err(1, NULL);

	for (size_t i = 0; i < now->nr; i++) {
		const struct task *old = !before->nr ? NULL :
			bsearch(&now->task[i], before->task, before->nr, sizeof(*old), by_tid);

		delta.task[i] = now->task[i];
		if (old && old->home_ns <= now->task[i].home_ns) {
			delta.task[i].home_ns -= old->home_ns;
			delta.task[i].away_ns -= old->away_ns;
		}
	}
	qsort(delta.task, delta.nr, sizeof(*delta.task), busiest_first);

	read_caches(caches);
	taken += caches->nr ? caches->nr + 2 : 0;

	/* On a terminal, stay within the screen. */
	if (!ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) && window.ws_row) {
		pools = read_file(POOLS_FILE);
		for (char *c = pools; c && *c; c++)
			taken += *c == '\n';
		free(pools);

		rows = window.ws_row > taken ? window.ws_row - taken : 1;
		fputs("\033[H\033[2J", stdout);
	}

	print_pool_table();
	putchar('\n');
	if (caches->nr) {
		print_cache_table(caches, &old_caches, now);
		putchar('\n');
	}
	print_task_table(&delta, rows);
	putchar('\n');
	if (fflush(stdout))
		err(1, "write error");
	free_caches(&old_caches);
	free(delta.task);
}

int cmd_top(int argc, char **argv)
{
	static const struct option options[] = {
		{ "delay", required_argument, NULL, 'd' },
		{ "count", required_argument, NULL, 'n' },
		{ "pid", no_argument, NULL, 'p' },
		{ "help", no_argument, NULL, 'h' },
		{}
	};
	struct tasks before = {}, now;
	struct caches caches = {};
	long count = LONG_MAX;
	double delay = 2;
	struct ids pids;
	int option;
	char *end;

	while ((option = next_option(argc, argv, ":hd:n:p", options)) != -1) {
		if (option == 'n')
			count = parse_number("count", optarg, 1, INT_MAX);
		if (option != 'd')
			continue;

		delay = strtod(optarg, &end);
		if (*end || !(delay >= 0.1 && delay <= 86400))
			usage_error("invalid delay '%s': expected 0.1 to 86400 seconds", optarg);
	}

	require_class();
	pids = parse_pids(argc, argv);

	while (count--) {
		struct timespec pause = { delay, (delay - (long)delay) * 1e9 };

		read_tasks(&now, &pids);
		print_update(&now, &before, &caches);
		free_tasks(&before);

		before = now;
		if (before.nr)
			qsort(before.task, before.nr, sizeof(*before.task), by_tid);
		if (count)
			nanosleep(&pause, NULL);
	}

	free_caches(&caches);
	free_tasks(&before);
	free(pids.id);
	return 0;
}
