// SPDX-License-Identifier: GPL-2.0
/*
 * affinectl: turn SCHED_AFFINE on and off, and watch it. This is its command line.
 */
#include <ctype.h>

#include "affinectl.h"

static const char help[] =
"Usage:\n"
" affinectl run [-H NODE | -N DEVICE] [-f] [-T] [-b] [--] COMMAND [ARG]...\n"
" affinectl set [-H NODE | -N DEVICE] [-f] [-w] TASKS\n"
" affinectl unset TASKS\n"
" affinectl show [-j] [-P | TASKS]\n"
" affinectl top [-d SECONDS] [-n COUNT] [TASKS]\n"
" affinectl metrics [-c CGROUP]...\n"
" affinectl check\n"
"\n"
" TASKS is [-t] [-g] PID..., or -c CGROUP, or -F NODE alone or with either.\n"
"\n"
"Run tasks under the NUMA-affine scheduling policy, SCHED_AFFINE, and watch them.\n"
"\n"
"Options:\n"
" -H, --home NODE      name the home node; without this the kernel chooses\n"
" -N, --near DEVICE    fix the home on the node of this interface, disk or PCI device\n"
" -f, --fixed          the kernel must not change the home\n"
" -T, --together       keep the command and its descendants on one node while they fit\n"
" -b, --best-effort    run the command even if the policy cannot be set\n"
" -w, --wait           follow the move of the memory, and fail if some stays behind\n"
" -p, --pid            the arguments are processes (the default)\n"
" -t, --tree           also their descendants\n"
" -g, --group          also the other members of their groups\n"
" -c, --cgroup CGROUP  all tasks in this cgroup and below it\n"
" -F, --from NODE      the tasks whose home is this node\n"
" -P, --pools          show the pools, not the tasks\n"
" -j, --json           write JSON, not a table\n"
" -d, --delay SECONDS  time between updates (default: 2)\n"
" -n, --count COUNT    stop after this many updates\n"
" -h, --help           show this text\n"
"\n"
"For more details see affinectl(1).\n";

static const struct {
	const char *name;
	int (*run)(int argc, char **argv);
} commands[] = {
	{ "run", cmd_run },
	{ "set", cmd_set },
	{ "unset", cmd_unset },
	{ "show", cmd_show },
	{ "top", cmd_top },
	{ "metrics", cmd_metrics },
	{ "check", cmd_check },
};

static noreturn void show_help(void)
{
	fputs(help, stdout);
	flush_output();
	exit(0);
}

/* getopt_long() that deals with --help and with mistakes. @shorts must have ":h". */
int next_option(int argc, char **argv, const char *shorts, const struct option *longs)
{
	int option = getopt_long(argc, argv, shorts, longs, NULL);

	if (option == 'h')
		show_help();
	if (option == ':')
		usage_error("option '%s' needs a value", argv[optind - 1]);
	if (option == '?' && isalpha(optopt) && strchr(shorts, optopt))
		usage_error("option '%.*s' takes no value", (int)strcspn(argv[optind - 1], "="),
			    argv[optind - 1]);
	if (option == '?' && optopt)
		usage_error("%s has no option '-%c'", argv[0], optopt);
	if (option == '?')
		usage_error("%s has no option '%s'", argv[0], argv[optind - 1]);

	return option;
}

long parse_number(const char *what, const char *text, long min, long max)
{
	char *end;
	long value = strtol(text, &end, 10);

	if (end == text || *end || value < min || value > max)
		usage_error("invalid %s '%s': expected a number from %ld to %ld",
			    what, text, min, max);
	return value;
}

/* Take in @option if it is --home, --near, --fixed or --together. */
bool parse_home_option(struct home *home, int option)
{
	static int named_by;

	if (option == 'H' || option == 'N') {
		if (named_by && named_by != option)
			usage_error("--home and --near exclude each other");
		named_by = option;
	}

	if (option == 'H')
		home->node = parse_number("node", optarg, 0, MAX_NODES - 1);
	else if (option == 'N')
		home->device = optarg;
	else if (option == 'T')
		home->together = true;
	else if (option != 'f')
		return false;

	home->fixed |= option == 'f' || option == 'N';
	home->given = true;
	return true;
}

int main(int argc, char **argv)
{
	if (argc < 2)
		usage_error("no command given");

	if (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h"))
		show_help();

	for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
		if (!strcmp(argv[1], commands[i].name)) {
			int status = commands[i].run(argc - 1, argv + 1);

			flush_output();
			return status;
		}
	}

	usage_error("unknown command '%s'", argv[1]);
}
