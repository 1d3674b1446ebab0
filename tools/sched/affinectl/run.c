// SPDX-License-Identifier: GPL-2.0
/*
 * affinectl run: enter the class and exec a command, which keeps the pid.
 */
#include "affinectl.h"

int cmd_run(int argc, char **argv)
{
	static const struct option options[] = {
		{ "home", required_argument, NULL, 'H' },
		{ "near", required_argument, NULL, 'N' },
		{ "fixed", no_argument, NULL, 'f' },
		{ "together", no_argument, NULL, 'T' },
		{ "best-effort", no_argument, NULL, 'b' },
		{ "help", no_argument, NULL, 'h' },
		{}
	};
	struct home home = { .node = -1 };
	bool best_effort = false;
	const char *trouble;
	int option, error;

	while ((option = next_option(argc, argv, "+:hH:N:fTb", options)) != -1)
		if (!parse_home_option(&home, option))
			best_effort = true;

	if (optind == argc)
		usage_error("run needs a command");

	trouble = locate_device(&home);
	error = trouble ? 0 : enter_class(getpid(), &home);
	if (error)
		trouble = explain(error, getpid(), &home);

	if (trouble && !best_effort)
		die(1, "cannot set SCHED_AFFINE: %s", trouble);
	if (trouble)
		complain("running without SCHED_AFFINE: %s", trouble);
	else
		note_kill_switch();

	execvp(argv[optind], argv + optind);
	die(errno == ENOENT ? 127 : 126, "failed to execute %s: %m", argv[optind]);
}
