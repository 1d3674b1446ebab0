// SPDX-License-Identifier: GPL-2.0
/*
 * The system calls, and what their errors mean.
 */
#include <sched.h>
#include <sys/syscall.h>

#include "affinectl.h"

/* From <linux/sched/types.h>, which may be that of a kernel without the class. */
#define FLAG_KEEP_ALL	0x18
#define FLAG_HOME_NODE	0x80
#define HOME_FIXED	0x01
#define HOME_TOGETHER	0x02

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

/* The policy's number is not reserved, and may mean something else to another kernel. */
bool kernel_has_class(void)
{
	return !access(POOLS_FILE, F_OK);
}

void require_class(void)
{
	if (!kernel_has_class())
		errx(1, "%s", no_class);
}

/* The policy of @tid, or -1 if it has gone. */
int get_policy(pid_t tid)
{
	int policy = syscall(SYS_sched_getscheduler, tid);

	return policy < 0 ? -1 : policy & ~SCHED_RESET_ON_FORK;
}

/* Is the home of @tid fixed, and @node unless that is -1? */
bool has_fixed_home(pid_t tid, int node)
{
	struct attr attr = {};

	return !syscall(SYS_sched_getattr, tid, &attr, sizeof(attr), 0) &&
	       (attr.home_flags & HOME_FIXED) && (node < 0 || attr.home == node);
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

/* Returns 0, or an errno with @tid as it was. */
int enter_class(pid_t tid, const struct home *home)
{
	struct attr attr = {
		.size = sizeof(attr),
		.flags = FLAG_KEEP_ALL | FLAG_HOME_NODE,
		.home = home->node,
		.home_flags = (home->fixed ? HOME_FIXED : 0) | (home->together ? HOME_TOGETHER : 0),
	};
	struct sched_param param = {};
	int old, error;

	if (!kernel_has_class())
		return EOPNOTSUPP;

	old = syscall(SYS_sched_getscheduler, tid);
	syscall(SYS_sched_getparam, tid, &param);

	error = change_policy(tid, POLICY_AFFINE);
	if (error || !home->given || !syscall(SYS_sched_setattr, tid, &attr, 0))
		return error;

	error = errno;
	syscall(SYS_sched_setscheduler, tid, old, &param);
	return error;
}

int leave_class(pid_t tid)
{
	return change_policy(tid, SCHED_OTHER);
}

static bool is_kernel_thread(pid_t tid)
{
	char *status = read_file("/proc/%d/status", tid);
	bool yes = key_number(status, "Kthread") == 1;

	free(status);
	return yes;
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
	if (error != EINVAL || !home || home->node < 0)
		return strerror(error);

	cpus = read_file(NODE_DIR "/node%d/cpulist", home->node);
	snprintf(text, sizeof(text), "node %d %s", home->node,
		 !cpus ? "does not exist" :
		 *cpus == '\n' ? "has no online CPU" :
		 "has no CPU that the task's affinity and cpuset allow");
	free(cpus);
	return text;
}
