// SPDX-License-Identifier: GPL-2.0
/*
 * affinectl check: can this kernel and this machine use the class, and what is in its way?
 */
#include "affinectl.h"

static bool blocked;

static void say(const char *verdict, const char *text)
{
	printf("%-8s %s\n", verdict, text);
	blocked |= !strcmp(verdict, "blocked");
}

static bool file_starts(const char *path, const char *prefix)
{
	char *text = read_file("%s", path);
	bool yes = text && !strncmp(text, prefix, strlen(prefix));

	free(text);
	return yes;
}

static void check_nodes(void)
{
	char *nodes = read_file(NODE_DIR "/has_cpu"), line[256];

	if (!nodes) {
		say("note", "the nodes are not known, since " NODE_DIR " cannot be read");
	} else if (strpbrk(nodes, ",-")) {
		snprintf(line, sizeof(line), "nodes %.*s have CPUs",
			 (int)strcspn(nodes, "\n"), nodes);
		say("ok", line);
	} else {
		say("note", "only one node has CPUs, so jobs take turns and homes do not count");
	}

	free(nodes);
}

static void check_sysctls(void)
{
	static const struct {
		const char *name, *effect;
	} features[] = {
		{ "placement", "new tasks are not placed" },
		{ "attract", "tasks are not drawn home" },
		{ "alloc_home", "memory is allocated where a task runs" },
		{ "balance_interval_ms", "the pools are not balanced" },
		{ "follow_memory", "homes do not follow memory" },
		{ "migrate_rate_mb_per_s", "memory does not follow homes" },
		{ "rotate_lag_ms", "surplus jobs do not take turns" },
	};
	long enabled = tunable("enabled");
	char line[256];

	if (enabled < 0)
		say("note", "the settings are not known, since /proc/sys cannot be read");
	else if (!enabled)
		say("blocked",
		    "the kill switch has turned the class off: kernel.sched_affine_enabled is 0");
	else
		say("ok", "the kill switch leaves the class on");

	if (enabled && tunable("all") > 0)
		say("ok", "kernel.sched_affine_all is 1: all normal tasks are in the class");

	for (size_t i = 0; i < ARRAY_SIZE(features); i++) {
		snprintf(line, sizeof(line), "kernel.sched_affine_%s is 0: %s", features[i].name,
			 features[i].effect);
		if (!tunable(features[i].name))
			say("note", line);
	}
}

static void check_sched_ext(void)
{
	if (access("/sys/kernel", F_OK))
		say("note", "whether a sched_ext scheduler is loaded is not known without /sys");
	else if (!file_starts("/sys/kernel/sched_ext/state", "enabled"))
		say("ok", "no sched_ext scheduler is loaded");
	else if (file_starts("/sys/kernel/sched_ext/switch_all", "1"))
		say("blocked", "a sched_ext scheduler runs all normal tasks, affine ones included");
	else
		say("note", "a sched_ext scheduler is loaded, for SCHED_EXT tasks only");
}

int cmd_check(int argc, char **argv)
{
	static const struct option options[] = {
		{ "help", no_argument, NULL, 'h' },
		{}
	};
	struct home home = { .node = -1 };
	char line[256];
	int error;

	next_option(argc, argv, ":h", options);
	if (optind < argc)
		usage_error("check takes no argument");

	/* A seccomp filter or a security module may forbid what the kernel has. */
	error = enter_class(getpid(), &home);
	snprintf(line, sizeof(line), "the policy cannot be set: %s",
		 explain(error, getpid(), NULL));
	if (error)
		say("blocked", line);
	else
		say("ok", "the kernel has SCHED_AFFINE, and this user may set it");

	check_nodes();
	if (kernel_has_class())
		check_sysctls();
	check_sched_ext();

	return blocked;
}
