// SPDX-License-Identifier: GPL-2.0
/*
 * affinectl show and top.
 */
#include <sys/ioctl.h>

#include "affinectl.h"

static const struct tasks no_tasks;
static struct summary summary;

static bool wants_summary(const struct selection *selection)
{
	return selection->tree || selection->group || selection->cgroup || selection->from >= 0;
}

static void show_json(struct tasks *tasks, bool with_summary)
{
	const char *comma = "";

	printf("{\"tasks\": [");
	for (size_t i = 0; i < tasks->nr; i++) {
		if (tasks->task[i].has_exited)
			continue;

		printf("%s\n  ", comma);
		print_task_json(&tasks->task[i]);
		comma = ",";
	}
	printf("\n]");

	if (with_summary) {
		printf(", \"summary\": ");
		print_summary_json(&summary);
	}
	printf("}\n");
}

static void show_table(struct tasks *tasks, bool with_summary)
{
	print_task_header();
	for (size_t i = 0; i < tasks->nr; i++)
		print_task_row(&tasks->task[i]);

	if (with_summary) {
		putchar('\n');
		print_summary(&summary);
	}
}

static int by_process(const void *a, const void *b)
{
	const struct task *x = a, *y = b;

	return x->id.pid - y->id.pid ?: x->id.tid - y->id.tid;
}

int cmd_show(int argc, char **argv)
{
	static const struct option options[] = {
		{ "json", no_argument, NULL, 'j' },
		{ "pools", no_argument, NULL, 'P' },
		{ "pid", no_argument, NULL, 'p' },
		{ "tree", no_argument, NULL, 't' },
		{ "group", no_argument, NULL, 'g' },
		{ "cgroup", required_argument, NULL, 'c' },
		{ "from", required_argument, NULL, 'F' },
		{ "help", no_argument, NULL, 'h' },
		{}
	};
	struct selection selection = { .from = -1 };
	bool json = false, pools = false;
	struct tasks tasks;
	int option;

	while ((option = next_option(argc, argv, ":hjP" SELECTION_SHORTS, options)) != -1) {
		json |= option == 'j';
		pools |= option == 'P';
		parse_selection_option(&selection, option);
	}

	if (pools && (optind < argc || wants_summary(&selection)))
		usage_error("--pools takes no pid, and no other choice of tasks");
	parse_selection(&selection, argc, argv);

	require_class();
	note_kill_switch();

	if (pools) {
		if (json)
			print_pool_json();
		else
			print_pool_table();
		return 0;
	}

	resolve_selection(&selection);
	read_tasks(&tasks, &selection);
	for (size_t i = 0; i < tasks.nr; i++)
		read_details(&tasks, &tasks.task[i], &no_tasks);

	qsort(tasks.task, tasks.nr, sizeof(*tasks.task), by_process);
	if (wants_summary(&selection))
		summarize(&summary, &tasks, &no_tasks);
	(json ? show_json : show_table)(&tasks, wants_summary(&selection));

	free_tasks(&tasks);
	free(selection.pids.id);
	return 0;
}

/* A task, and its run time since the last update. */
struct row {
	struct task *task;
	long long home_ns;
	long long away_ns;
};

static int busiest_first(const void *a, const void *b)
{
	const struct row *x = a, *y = b;
	long long diff = y->home_ns + y->away_ns - x->home_ns - x->away_ns;

	return diff ? (diff > 0) - (diff < 0) : x->task->id.tid - y->task->id.tid;
}

static void print_busiest(struct tasks *now, const struct tasks *before, size_t max_rows)
{
	struct row *rows = checked(calloc(now->nr + 1, sizeof(*rows)));

	for (size_t i = 0; i < now->nr; i++) {
		struct task *task = &now->task[i], *old = find_task(before, task->id.tid);

		rows[i] = (struct row){ task, task->home_ns, task->away_ns };
		if (old && old->home_ns <= task->home_ns) {
			rows[i].home_ns -= old->home_ns;
			rows[i].away_ns -= old->away_ns;
		}
	}
	qsort(rows, now->nr, sizeof(*rows), busiest_first);

	print_task_header();
	for (size_t i = 0; i < now->nr && i < max_rows; i++) {
		struct task shown;

		read_details(now, rows[i].task, before);
		shown = *rows[i].task;
		shown.home_ns = rows[i].home_ns;
		shown.away_ns = rows[i].away_ns;
		print_task_row(&shown);
	}

	free(rows);
}

/* Show @now with the times since @before, and update @caches. */
static void print_update(struct tasks *now, const struct tasks *before, struct caches *caches,
			 bool with_summary)
{
	struct caches old_caches = *caches;
	struct winsize window = {};
	size_t taken = 4;

	read_caches(caches);
	if (with_summary)
		summarize(&summary, now, before);

	/* On a terminal, stay within the screen. */
	if (!ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) && window.ws_row)
		fputs("\033[H\033[2J", stdout);

	if (!tunable("enabled")) {
		puts("kernel.sched_affine_enabled is 0, so homes have no effect\n");
		taken += 2;
	}

	taken += print_pool_table();
	putchar('\n');
	if (caches->nr) {
		print_cache_table(caches, &old_caches, now);
		putchar('\n');
		taken += caches->nr + 2;
	}
	if (with_summary) {
		taken += print_summary(&summary) + 1;
		putchar('\n');
	}

	print_busiest(now, before, !window.ws_row ? SIZE_MAX :
		      window.ws_row > taken ? window.ws_row - taken : 1);
	putchar('\n');
	flush_output();
	free_caches(&old_caches);
}

int cmd_top(int argc, char **argv)
{
	static const struct option options[] = {
		{ "delay", required_argument, NULL, 'd' },
		{ "count", required_argument, NULL, 'n' },
		{ "c", required_argument, NULL, 'n' },	/* which --cgroup would make ambiguous */
		{ "pid", no_argument, NULL, 'p' },
		{ "tree", no_argument, NULL, 't' },
		{ "group", no_argument, NULL, 'g' },
		{ "cgroup", required_argument, NULL, 'c' },
		{ "from", required_argument, NULL, 'F' },
		{ "help", no_argument, NULL, 'h' },
		{}
	};
	struct selection selection = { .from = -1 };
	struct tasks before = {}, now;
	struct caches caches = {};
	long count = LONG_MAX;
	double delay = 2;
	int option;
	char *end;

	while ((option = next_option(argc, argv, ":hd:n:" SELECTION_SHORTS, options)) != -1) {
		if (option == 'n')
			count = parse_number("count", optarg, 1, INT_MAX);
		if (parse_selection_option(&selection, option) || option != 'd')
			continue;

		delay = strtod(optarg, &end);
		if (*end || !(delay >= 0.1 && delay <= 86400))
			usage_error("invalid delay '%s': expected 0.1 to 86400 seconds", optarg);
	}

	parse_selection(&selection, argc, argv);
	require_class();
	resolve_selection(&selection);

	while (count--) {
		read_tasks(&now, &selection);
		if (selection_has_ended(&selection)) {
			complain("%s", selection.cgroup ? "the cgroup has been removed" :
							  "the processes have exited");
			free_tasks(&now);
			break;
		}

		print_update(&now, &before, &caches, wants_summary(&selection));
		free_tasks(&before);
		before = now;
		if (count)
			sleep_s(delay);
	}

	free_caches(&caches);
	free_tasks(&before);
	free(selection.pids.id);
	return 0;
}
