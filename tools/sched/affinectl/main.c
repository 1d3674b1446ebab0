// SPDX-License-Identifier: GPL-2.0
/*
 * affinectl: turn SCHED_AFFINE on and off, and watch it. This is its command line.
 */
#include <stdarg.h>

#include "affinectl.h"

static const char help[] =
"Usage:\n"
" affinectl run [-H NODE] [-f] [-T] [-b] [--] COMMAND [ARG]...\n"
" affinectl set [-H NODE] [-f] {[-t] PID... | -c CGROUP}\n"
" affinectl unset {[-t] PID... | -c CGROUP}\n"
" affinectl show [-j] [-P | PID...]\n"
" affinectl top [-d SECONDS] [-n COUNT] [PID...]\n"
" affinectl check\n"
"\n"
"Run tasks under the NUMA-affine scheduling policy, SCHED_AFFINE, and watch them.\n"
"\n"
"Options:\n"
" -H, --home NODE      name the home node; without this the kernel chooses\n"
" -f, --fixed          the kernel must not change the home\n"
" -T, --together       keep the command and its descendants on one node while they fit\n"
" -b, --best-effort    run the command even if the policy cannot be set\n"
" -p, --pid            the arguments are processes (the default)\n"
" -t, --tree           also their descendants\n"
" -c, --cgroup CGROUP  all tasks in this cgroup and below it\n"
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
	{ "check", cmd_check },
};

void usage_error(const char *fmt, ...)
{
	va_list ap;

	va_start(ap, fmt);
	vwarnx(fmt, ap);
	va_end(ap);

	fputs("Try 'affinectl --help' for more information.\n", stderr);
	exit(EXIT_USAGE);
}

/* getopt_long() that deals with --help and with mistakes. @shorts must have ":h". */
int next_option(int argc, char **argv, const char *shorts, const struct option *longs)
{
	int option = getopt_long(argc, argv, shorts, longs, NULL);

	if (option == 'h') {
		fputs(help, stdout);
		exit(0);
	}
	if (option == ':')
		usage_error("option '%s' needs a value", argv[optind - 1]);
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

/* Take in @option if it is --home, --fixed or --together. */
bool parse_home_option(struct home *home, int option)
{
	if (option == 'H')
		home->node = parse_number("node", optarg, 0, MAX_NODES - 1);
	else if (option == 'f')
		home->fixed = true;
	else if (option == 'T')
		home->together = true;
	else
		return false;

	home->given = true;
	return true;
}

int main(int argc, char **argv)
{
	if (argc < 2)
		usage_error("no command given");

	if (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h")) {
		fputs(help, stdout);
		return 0;
	}

	for (size_t i = 0; i < sizeof(commands) / sizeof(*commands); i++) {
		if (!strcmp(argv[1], commands[i].name)) {
			int status = commands[i].run(argc - 1, argv + 1);

			if (fflush(stdout) || ferror(stdout))
				err(1, "write error");
			return status;
		}
	}

	usage_error("unknown command '%s'", argv[1]);
}
