// SPDX-License-Identifier: GPL-2.0
/*
 * affinectl set and unset: change every selected thread.
 *
 * A thread that has not been reached yet may start another, so the search is repeated
 * until it finds nothing to change. One that has been reached passes its policy on.
 */
#include <linux/sched.h>

#include "affinectl.h"

#define MAX_PASSES	100

static struct {
	bool enter;
	struct home home;
	struct selection selection;
} request = { .home.node = -1, .selection.from = -1 };

static struct {
	unsigned int changed, already, left, kernel, exited, failed;
} counts;

/* The threads that have been looked at, and those of them that are as they should be. */
static struct ids seen;
static struct threads done;

static bool needs_change(pid_t tid, int policy, bool first_pass)
{
	if (!request.enter)
		return policy == POLICY_AFFINE || has_fixed_home(tid, -1);
	if (policy != POLICY_AFFINE && home_of(tid) < 0)
		return true;
	if (!request.home.given)
		return false;

	/* A task born since then has been placed afresh, unless the home is fixed. */
	return first_pass || (request.home.fixed && !has_fixed_home(tid, request.home.node));
}

/* Returns whether @thread is now as it should be. */
static bool change_thread(struct thread thread, bool first_pass)
{
	int policy = get_policy(thread.tid), error;

	if (policy < 0) {
		counts.exited++;
		return false;
	}
	/* A kernel thread is an error only for one who has asked for it by its pid. */
	if (request.selection.cgroup && is_kernel_thread(thread.tid)) {
		counts.kernel++;
		return false;
	}
	if (policy == SCHED_FIFO || policy == SCHED_RR || policy == SCHED_DEADLINE ||
	    policy == SCHED_IDLE) {
		counts.left++;
		return false;
	}
	if (!needs_change(thread.tid, policy, first_pass)) {
		counts.already++;
		return true;
	}

	error = request.enter ? enter_class(thread.tid, &request.home) : leave_class(thread.tid);
	if (!error)
		counts.changed++;
	else if (error == ESRCH)
		counts.exited++;
	else if (counts.failed++ < 10)
		complain("task %d: %s", thread.tid, explain(error, thread.tid, &request.home));

	return !error;
}

static bool change_all(void)
{
	for (int pass = 0; pass < MAX_PASSES; pass++) {
		unsigned int before = counts.changed + counts.exited;
		struct threads found;

		find_threads(&request.selection, &found);
		for (size_t i = 0; i < found.nr; i++) {
			if (ids_has(&seen, found.thread[i].tid))
				continue;

			ids_add(&seen, found.thread[i].tid);
			if (change_thread(found.thread[i], !pass)) {
				done.thread = grow(done.thread, done.nr, sizeof(*done.thread));
				done.thread[done.nr++] = found.thread[i];
			}
		}
		free(found.thread);

		/* A thread that has exited may have started another first, but not for ever. */
		if (counts.changed + counts.exited == before)
			return true;
	}

	complain("new tasks still appear after %d passes; some may have been missed", MAX_PASSES);
	return false;
}

static void print_notes(void)
{
	bool all = tunable("all") > 0 && tunable("enabled");

	if (request.enter)
		note_kill_switch();
	if (request.enter && request.selection.cgroup && !all)
		complain("tasks that are put in the cgroup later, as by 'crun exec', %s",
			 "are missed; kernel.sched_affine_all=1 covers those too");
	if (!request.enter && all)
		complain("kernel.sched_affine_all is 1, so the tasks stay in the class");
}

static int change(int argc, char **argv)
{
	static const struct option options[] = {
		{ "home", required_argument, NULL, 'H' },
		{ "near", required_argument, NULL, 'N' },
		{ "fixed", no_argument, NULL, 'f' },
		{ "f", no_argument, NULL, 'f' },	/* which --from would make ambiguous */
		{ "wait", no_argument, NULL, 'w' },
		{ "pid", no_argument, NULL, 'p' },
		{ "tree", no_argument, NULL, 't' },
		{ "group", no_argument, NULL, 'g' },
		{ "cgroup", required_argument, NULL, 'c' },
		{ "from", required_argument, NULL, 'F' },
		{ "help", no_argument, NULL, 'h' },
		{}
	};
	struct selection *selection = &request.selection;
	bool complete, wait = false;
	const char *trouble;
	int option;

	while ((option = next_option(argc, argv, ":hH:N:fw" SELECTION_SHORTS, options)) != -1)
		if (!parse_selection_option(selection, option) &&
		    !parse_home_option(&request.home, option))
			wait = true;

	parse_selection(selection, argc, argv);
	if (!selection->cgroup && !selection->by_pid && selection->from < 0)
		usage_error("%s needs either pids or a cgroup, or --from", argv[0]);
	if (!request.enter && (request.home.given || wait))
		usage_error("unset takes no %s", wait ? "--wait" : "home");

	require_class();
	resolve_selection(selection);
	trouble = locate_device(&request.home);
	if (trouble)
		die(1, "%s", trouble);

	complete = change_all();
	print_notes();

	printf("%u changed, %u already so, ", counts.changed, counts.already);
	printf("%u left alone (real-time, deadline or idle), ", counts.left);
	printf("%u exited, %u failed", counts.exited, counts.failed);
	if (counts.kernel)
		printf(", %u kernel threads left alone", counts.kernel);
	putchar('\n');
	flush_output();

	if (wait && !wait_for_memory(&done, request.home.node))
		return 1;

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
