// SPDX-License-Identifier: GPL-2.0
/*
 * The system calls, and what their errors mean.
 */
#include <sched.h>
#include <sys/syscall.h>

#include "affinectl.h"

/* From <linux/sched/types.h>, which may be that of a kernel without the class. */
#define FLAG_RESET_ON_FORK	0x01
#define FLAG_KEEP_PARAMS	0x10
#define FLAG_HOME_NODE		0x80
#define HOME_FIXED		0x01
#define HOME_TOGETHER		0x02

/* From <linux/sched.h> of the kernel itself. */
#define PF_KTHREAD		0x00200000

struct attr {
	uint32_t size;
	uint32_t policy;
	uint64_t flags;
	int32_t nice;
	uint32_t priority;
	uint64_t runtime;
	uint64_t deadline;
	uint64_t period;
	uint32_t util_min;
	uint32_t util_max;
	int32_t home;
	uint32_t home_flags;
};

static const char no_class[] =
	"this kernel has no SCHED_AFFINE; it needs CONFIG_SCHED_CLASS_AFFINE";

/*
 * Neither the policy's number nor the flag is reserved, and other kernels give them other
 * meanings. A task's own file is there even if /proc is mounted with subset=pid.
 */
bool kernel_has_class(void)
{
	return !access("/proc/self/sched_affine", F_OK) || !access(POOLS_FILE, F_OK);
}

void require_class(void)
{
	if (!kernel_has_class())
		die(1, "%s", no_class);
}

void note_kill_switch(void)
{
	if (!tunable("enabled"))
		complain("kernel.sched_affine_enabled is 0, so homes have no effect");
}

/* The policy of @tid, or -1 if it has gone. */
int get_policy(pid_t tid)
{
	int policy = syscall(SYS_sched_getscheduler, tid);

	return policy < 0 ? -1 : policy & ~SCHED_RESET_ON_FORK;
}

/* The home of @tid, or -1 if it is not in the class. */
int home_of(pid_t tid)
{
	return task_number(tid, "sched_affine", "home");
}

/* Is the home of @tid fixed, and @node unless that is -1? */
bool has_fixed_home(pid_t tid, int node)
{
	return task_number(tid, "sched_affine", "home_fixed") == 1 &&
	       (node < 0 || home_of(tid) == node);
}

bool is_kernel_thread(pid_t tid)
{
	char *stat = read_file("/proc/%d/stat", tid);
	bool yes = stat && (stat_field(stat, 9) & PF_KTHREAD);

	free(stat);
	return yes;
}

/* Unlike sched_setattr(), this leaves nice and the slice alone. Returns 0 or an errno. */
static int change_policy(pid_t tid, int policy)
{
	int old = syscall(SYS_sched_getscheduler, tid);
	struct sched_param param = {};

	if (old < 0 ||
	    syscall(SYS_sched_setscheduler, tid, policy | (old & SCHED_RESET_ON_FORK), &param))
		return errno;
	return 0;
}

/* Set the home of a task in the class, and nothing else. Returns 0 or an errno. */
static int set_home(pid_t tid, const struct home *home)
{
	int policy = syscall(SYS_sched_getscheduler, tid);
	struct attr attr = {
		.size = sizeof(attr),
		.policy = POLICY_AFFINE,
		.flags = FLAG_KEEP_PARAMS | FLAG_HOME_NODE,
		.home = home->node,
		.home_flags = (home->fixed ? HOME_FIXED : 0) | (home->together ? HOME_TOGETHER : 0),
	};

	if (policy & SCHED_RESET_ON_FORK)
		attr.flags |= FLAG_RESET_ON_FORK;

	return policy < 0 || syscall(SYS_sched_setattr, tid, &attr, 0) ? errno : 0;
}

/*
 * A task that kernel.sched_affine_all has put in the class keeps its policy. Returns 0, or an
 * errno with @tid as it was.
 */
int enter_class(pid_t tid, const struct home *home)
{
	struct sched_param param = {};
	int old, error;

	if (!kernel_has_class())
		return EOPNOTSUPP;
	if (home_of(tid) >= 0)
		return home->given ? set_home(tid, home) : 0;

	old = syscall(SYS_sched_getscheduler, tid);
	syscall(SYS_sched_getparam, tid, &param);

	error = change_policy(tid, POLICY_AFFINE);
	if (error || !home->given)
		return error;

	error = set_home(tid, home);
	if (error)
		syscall(SYS_sched_setscheduler, tid, old, &param);
	return error;
}

/* Under kernel.sched_affine_all the task stays in the class, and the kernel chooses its home. */
int leave_class(pid_t tid)
{
	bool batch = task_number(tid, "sched_affine", "former_policy") == SCHED_BATCH;

	if (get_policy(tid) == POLICY_AFFINE)
		return change_policy(tid, batch ? SCHED_BATCH : SCHED_OTHER);

	return set_home(tid, &(struct home){ .node = -1 });
}

/* Why a call on @tid failed with @error. The text lasts until the next call. */
const char *explain(int error, pid_t tid, const struct home *home)
{
	static char text[128];
	char *cpus;

	if (error == EOPNOTSUPP && !kernel_has_class())
		return no_class;
	if (error == EPERM)
		return "permission denied; it takes the task's owner, or root";
	if (error == EINVAL && is_kernel_thread(tid))
		return "it is a kernel thread";
	if (error == EINVAL && home && home->together && home->node < 0 && has_fixed_home(tid, -1))
		return "the inherited home is fixed; add --fixed to keep it, or name one";
	if (error != EINVAL || !home || home->node < 0 || access(NODE_DIR, F_OK))
		return strerror(error);

	cpus = read_file(NODE_DIR "/node%d/cpulist", home->node);
	snprintf(text, sizeof(text), "node %d %s", home->node,
		 !cpus ? "does not exist" :
		 *cpus == '\n' ? "has no online CPU" :
		 "has no CPU that the task's affinity and cpuset allow");
	free(cpus);
	return text;
}
