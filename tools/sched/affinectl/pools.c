// SPDX-License-Identifier: GPL-2.0
/*
 * What /proc says about the pools.
 */
#include "affinectl.h"

static int split_line(char *line, char **words)
{
	char *rest;
	int nr = 0;

	for (char *word = line ? strtok_r(line, " ", &rest) : NULL; word && nr < MAX_COLUMNS;
	     word = strtok_r(NULL, " ", &rest))
		words[nr++] = word;

	return nr;
}

void open_pools(struct pools *pools)
{
	pools->text = read_file(POOLS_FILE);
	if (!pools->text)
		die(1, POOLS_FILE ": %m");

	pools->nr_columns = split_line(strtok_r(pools->text, "\n", &pools->rest), pools->name);
}

bool next_pool(struct pools *pools)
{
	int nr = split_line(strtok_r(NULL, "\n", &pools->rest), pools->value);

	if (nr && nr == pools->nr_columns)
		return true;

	free(pools->text);
	return false;
}

long long pool_column(const struct pools *pools, const char *name)
{
	for (int i = 0; i < pools->nr_columns; i++)
		if (!strcmp(pools->name[i], name))
			return atoll(pools->value[i]);
	return 0;
}

/* Returns the number of lines. */
int print_pool_table(void)
{
	struct pools p;
	int lines = 1;

	open_pools(&p);
	printf("%4s %4s %6s %7s %6s %6s %9s %7s %7s %8s %8s\n", "NODE", "CPUS", "BUSY", "LOAD",
	       "TASKS", "GUESTS", "SPARE_MIB", "PLACED", "REHOMED", "BORROWED", "PAGES_IN");

	for (; next_pool(&p); lines++)
		printf("%4lld %4lld %6.2f %7lld %6lld %6lld %9lld %7lld %7lld %8lld %8lld\n",
		       pool_column(&p, "node"), pool_column(&p, "cpus"),
		       pool_column(&p, "busy_pct") / 100.0, pool_column(&p, "load"),
		       pool_column(&p, "homed_tasks"), pool_column(&p, "guests"),
		       pool_column(&p, "spare_kb") / 1024, pool_column(&p, "place_in"),
		       pool_column(&p, "balance_in") + pool_column(&p, "memory_in") +
		       pool_column(&p, "talk_in") + pool_column(&p, "other_in"),
		       pool_column(&p, "borrow_in"), pool_column(&p, "pages_in"));

	return lines;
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
