// SPDX-License-Identifier: GPL-2.0
/*
 * affinectl run: enter the class and exec a command, which keeps the pid.
 */
#include "affinectl.h"

int cmd_run(int argc, char **argv)
{
	static const struct option options[] = {
		{ "home", required_argument, NULL, 'H' },
		{ "fixed", no_argument, NULL, 'f' },
		{ "together", no_argument, NULL, 'T' },
		{ "best-effort", no_argument, NULL, 'b' },
		{ "help", no_argument, NULL, 'h' },
		{}
	};
	struct home home = { .node = -1 };
	bool best_effort = false;
	int option, error;

	while ((option = next_option(argc, argv, "+:hH:fTb", options)) != -1)
		if (!parse_home_option(&home, option))
			best_effort = true;

	if (optind == argc)
		usage_error("run needs a command");

	error = enter_class(getpid(), &home);
	if (error && !best_effort)
		errx(1, "cannot set SCHED_AFFINE: %s", explain(error, getpid(), &home));
	if (error)
		warnx("running without SCHED_AFFINE: %s", explain(error, getpid(), &home));

	execvp(argv[optind], argv + optind);
	err(errno == ENOENT ? 127 : 126, "failed to execute %s", argv[optind]);
}
