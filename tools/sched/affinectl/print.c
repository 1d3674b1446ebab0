// SPDX-License-Identifier: GPL-2.0
/*
 * Tables and JSON. A task chooses its own name, so that is never written as it is.
 */
#include "affinectl.h"

#define MAX_COLUMNS	256

static void print_escaped(const char *text)
{
	for (const unsigned char *c = (const unsigned char *)text; *c; c++)
		printf(*c == '\\' ? "\\\\" : *c < ' ' || *c > '~' ? "\\x%02x" : "%c", *c);
}

/* Decode the UTF-8 at *@text and step over it. A bad byte gives U+FFFD. */
static unsigned int next_char(const unsigned char **text)
{
	static const unsigned int least[] = { 0, 0x80, 0x800, 0x10000 };
	const unsigned char *c = (*text)++;
	int extra = (*c >= 0xc0) + (*c >= 0xe0) + (*c >= 0xf0);
	unsigned int code = *c & (0x3f >> extra);

	if (*c < 0x80)
		return *c;
	if (!extra || *c > 0xf4)
		return 0xfffd;

	for (int i = 1; i <= extra; i++) {
		if ((c[i] & 0xc0) != 0x80)
			return 0xfffd;
		code = code << 6 | (c[i] & 0x3f);
	}

	if (code < least[extra] || code > 0x10ffff || (code & ~0x7ff) == 0xd800)
		return 0xfffd;

	*text += extra;
	return code;
}

static void print_json_string(const char *text)
{
	const unsigned char *at = (const unsigned char *)text;

	putchar('"');
	while (*at) {
		unsigned int code = next_char(&at);

		if (code >= 0x10000)
			printf("\\u%04x\\u%04x", 0xd7c0 + (code >> 10), 0xdc00 + (code & 0x3ff));
		else if (code < ' ' || code > '~')
			printf("\\u%04x", code);
		else
			printf(code == '"' || code == '\\' ? "\\%c" : "%c", code);
	}
	putchar('"');
}

/* The nodes that hold a twentieth of the memory or more, as "node:percent,...". */
static void format_memory(const struct task *task, char *size, char *where, size_t len)
{
	long long total = 0;
	size_t used = 0;

	for (int node = 0; task->memory_kb && node < task->nr_nodes; node++)
		total += task->memory_kb[node];

	snprintf(size, len, task->memory_kb ? "%.1f" : "-", total / 1024.0);
	snprintf(where, len, "-");

	for (int node = 0; total && node < task->nr_nodes && used < len; node++)
		if (task->memory_kb[node] * 20 >= total)
			used += snprintf(where + used, len - used, "%s%d:%.0f%%", used ? "," : "",
					 node, 100.0 * task->memory_kb[node] / total);
}

void print_task_table(const struct tasks *tasks, size_t max_rows)
{
	printf("%7s %7s %4s %-15s %8s %8s %8s %-14s %s\n", "PID", "TID", "HOME", "WHY",
	       "HOME_S", "AWAY_S", "MEM_MIB", "MEM_NODES", "NAME");

	for (size_t i = 0; i < tasks->nr && i < max_rows; i++) {
		const struct task *task = &tasks->task[i];
		char home[16], why[32], size[256], where[256];

		snprintf(home, sizeof(home), task->home < 0 ? "-" : "%d", task->home);
		snprintf(why, sizeof(why), "%s%s", task->reason, task->fixed ? ",fixed" : "");
		format_memory(task, size, where, sizeof(where));

		printf("%7d %7d %4s %-15s %8.2f %8.2f %8s %-14s ", task->pid, task->tid, home, why,
		       task->home_ns / 1e9, task->away_ns / 1e9, size, where);
		print_escaped(task->name);
		putchar('\n');
	}
}

void print_task_json(const struct tasks *tasks)
{
	printf("{\"tasks\": [");

	for (size_t i = 0; i < tasks->nr; i++) {
		const struct task *task = &tasks->task[i];
		const char *comma = "";

		printf("%s\n  {\"pid\": %d, \"tid\": %d, \"name\": ", i ? "," : "",
		       task->pid, task->tid);
		print_json_string(task->name);
		printf(task->home < 0 ? ", \"home\": null" : ", \"home\": %d", task->home);
		printf(", \"reason\": \"%s\", \"fixed\": %s, \"home_ns\": %lld, \"away_ns\": %lld",
		       task->reason, task->fixed ? "true" : "false", task->home_ns, task->away_ns);
		printf(", \"home_changes\": %lld, \"pages_moved\": %lld, \"memory_state\": \"%s\"",
		       task->home_changes, task->pages_moved, task->memory_state);

		printf(", \"memory_kb\": %s", task->memory_kb ? "{" : "null");
		for (int node = 0; task->memory_kb && node < task->nr_nodes; node++) {
			if (task->memory_kb[node]) {
				printf("%s\"%d\": %lld", comma, node, task->memory_kb[node]);
				comma = ", ";
			}
		}
		printf("%s", task->memory_kb ? "}" : "");
		printf(task->llc < 0 ? ", \"llc\": null}" : ", \"llc\": %d}", task->llc);
	}

	printf("\n]}\n");
}

void print_cache_table(const struct caches *now, const struct caches *before,
		       const struct tasks *tasks)
{
	printf("%4s %4s %6s %9s %s\n", "LLC", "NODE", "BUSY", "PREFERRED", "CPU_LIST");

	for (size_t i = 0; i < now->nr; i++) {
		struct cache cache = now->cache[i];
		int preferred = 0;

		if (i < before->nr && !strcmp(before->cache[i].cpus, cache.cpus)) {
			cache.busy -= before->cache[i].busy;
			cache.idle -= before->cache[i].idle;
		}

		for (size_t t = 0; t < tasks->nr; t++)
			preferred += tasks->task[t].llc == cache.first;

		printf("%4d %4d %6.2f %9d %s\n", cache.first, cache.node,
		       (double)cache.nr_cpus * cache.busy / (cache.busy + cache.idle ?: 1),
		       preferred, cache.cpus);
	}
}

/* /proc/sched_affine, whose header says which columns this kernel has. */
struct pools {
	char *text;
	char *rest;
	int nr_columns;
	char *name[MAX_COLUMNS];
	char *value[MAX_COLUMNS];
};

static int split_line(char *line, char **words)
{
	char *rest;
	int nr = 0;

	for (char *word = line ? strtok_r(line, " ", &rest) : NULL; word && nr < MAX_COLUMNS;
	     word = strtok_r(NULL, " ", &rest))
		words[nr++] = word;

	return nr;
}

static void open_pools(struct pools *pools)
{
	pools->text = read_file(POOLS_FILE);
	if (!pools->text)
		err(1, POOLS_FILE);

	pools->nr_columns = split_line(strtok_r(pools->text, "\n", &pools->rest), pools->name);
}

static bool next_pool(struct pools *pools)
{
	int nr = split_line(strtok_r(NULL, "\n", &pools->rest), pools->value);

	if (nr && nr == pools->nr_columns)
		return true;

	free(pools->text);
	return false;
}

static long long column(const struct pools *pools, const char *name)
{
	for (int i = 0; i < pools->nr_columns; i++)
		if (!strcmp(pools->name[i], name))
			return atoll(pools->value[i]);
	return 0;
}

void print_pool_table(void)
{
	struct pools pools;

	open_pools(&pools);
	printf("%4s %4s %6s %7s %6s %6s %9s %7s %7s %8s %8s\n", "NODE", "CPUS", "BUSY", "LOAD",
	       "TASKS", "GUESTS", "SPARE_MIB", "PLACED", "REHOMED", "BORROWED", "PAGES_IN");

	while (next_pool(&pools))
		printf("%4lld %4lld %6.2f %7lld %6lld %6lld %9lld %7lld %7lld %8lld %8lld\n",
		       column(&pools, "node"), column(&pools, "cpus"),
		       column(&pools, "busy_pct") / 100.0, column(&pools, "load"),
		       column(&pools, "homed_tasks"), column(&pools, "guests"),
		       column(&pools, "spare_kb") / 1024, column(&pools, "place_in"),
		       column(&pools, "balance_in") + column(&pools, "memory_in") +
		       column(&pools, "talk_in") + column(&pools, "other_in"),
		       column(&pools, "borrow_in"), column(&pools, "pages_in"));
}

void print_pool_json(void)
{
	struct pools pools;

	open_pools(&pools);
	printf("{\"pools\": [");

	for (int row = 0; next_pool(&pools); row++) {
		printf("%s\n  {", row ? "," : "");
		for (int i = 0; i < pools.nr_columns; i++)
			printf("%s\"%s\": %s", i ? ", " : "", pools.name[i], pools.value[i]);
		printf("}");
	}

	printf("\n]}\n");
}
