// SPDX-License-Identifier: GPL-2.0
/*
 * The affine class's part in sched_setattr() and sched_getattr().
 */
#include <linux/nospec.h>
#include <linux/ptrace.h>
#include <linux/security.h>

#include "internal.h"

static_assert(sizeof(struct sched_attr) == SCHED_ATTR_SIZE_VER2);

static int affine_check_attr(struct task_struct *p, const struct sched_attr *attr, int *home)
{
	int node = attr->sched_home_node;

	if (attr->sched_home_flags & ~SCHED_HOME_FIXED)
		return -EINVAL;

	if (node != NUMA_NO_NODE) {
		if (node < 0 || node >= nr_node_ids)
			return -EINVAL;

		node = array_index_nospec(node, nr_node_ids);
		if (!node_online(node) ||
		    cpumask_first_and_and(cpumask_of_node(node), &p->cpus_mask,
					  cpu_active_mask) >= nr_cpu_ids)
			return -EINVAL;
	}

	*home = node;

	/* Pages follow the home, so ask for what migrate_pages(2) asks for. */
	if (!ptrace_may_access(p, PTRACE_MODE_READ_REALCREDS))
		return -EPERM;

	return security_task_movememory(p);
}

/**
 * sched_affine_prepare - Do all that can fail or sleep, before the task is locked
 * @p: the task
 * @attr: the request
 * @policy: the policy that it asks for, or keeps
 * @home: set to the node that it names, or to the best one for a task that enters
 *
 * Return: 0 or an errno. Either way @p behaves as before.
 */
int sched_affine_prepare(struct task_struct *p, const struct sched_attr *attr, int policy,
			 int *home)
{
	bool has_home = attr->sched_flags & SCHED_FLAG_HOME_NODE;
	struct sched_affine_entity *ae;
	int ret;

	if (attr->sched_flags & SCHED_FLAG_KEEP_PARAMS)
		policy = READ_ONCE(p->policy);

	if (!affine_policy(policy))
		return has_home ? -EINVAL : 0;

	if (READ_ONCE(p->flags) & PF_KTHREAD)
		return -EINVAL;

	if (has_home) {
		ret = affine_check_attr(p, attr, home);
		if (ret)
			return ret;
	}

	if (!READ_ONCE(p->affine)) {
		affine_first_use();

		ae = affine_entity_alloc();
		if (!ae)
			return -ENOMEM;
		if (cmpxchg(&p->affine, NULL, ae))
			kfree(ae);
	}

	if (*home == NUMA_NO_NODE && !affine_policy(READ_ONCE(p->policy)))
		*home = affine_locate_memory(p);

	return 0;
}

/* Make the home of @p match its policy, which has just been set, and @attr. */
void sched_affine_setattr(struct task_struct *p, const struct sched_attr *attr, int home)
{
	bool has_home = attr->sched_flags & SCHED_FLAG_HOME_NODE;
	struct sched_affine_entity *ae = READ_ONCE(p->affine);

	if (!ae)
		return;

	if (!affine_policy(p->policy) || (READ_ONCE(p->flags) & PF_EXITING)) {
		affine_set_home(p, NUMA_NO_NODE, AFFINE_WHY_RUNNING);
		return;
	}

	if (has_home && attr->sched_home_node != NUMA_NO_NODE) {
		affine_set_home(p, home, AFFINE_WHY_NAMED);
	} else if (ae->home == NUMA_NO_NODE) {
		if (home != NUMA_NO_NODE && affine_cpu_on(p, home) < nr_cpu_ids)
			affine_set_home(p, home, AFFINE_WHY_MEMORY);
		else
			affine_set_home(p, task_node(p), AFFINE_WHY_RUNNING);
	}

	if (has_home)
		WRITE_ONCE(ae->fixed, attr->sched_home_flags & SCHED_HOME_FIXED);

	if (task_on_rq_queued(p))
		affine_renew_charge(p);
}

/* After the task is unlocked: its memory follows a home that was named. */
void sched_affine_finish(struct task_struct *p, const struct sched_attr *attr)
{
	if ((attr->sched_flags & SCHED_FLAG_HOME_NODE) && attr->sched_home_node != NUMA_NO_NODE)
		affine_request_pull(p);
}

void sched_affine_getattr(struct task_struct *p, struct sched_attr *attr)
{
	struct sched_affine_entity *ae = READ_ONCE(p->affine);

	if (!affine_policy(attr->sched_policy) || !ae)
		return;

	attr->sched_home_node = READ_ONCE(ae->home);
	attr->sched_home_flags = READ_ONCE(ae->fixed) ? SCHED_HOME_FIXED : 0;
}
