// SPDX-License-Identifier: GPL-2.0
/*
 * The affine class's part in sched_setattr() and sched_getattr().
 */
#include <linux/nospec.h>
#include <linux/ptrace.h>
#include <linux/security.h>

#include "key.h"
#include "pool.h"
#include "group.h"
#include "sample.h"
#include "copy.h"
#include "deficit.h"
#include "class.h"
#include "attr.h"

static_assert(sizeof(struct sched_attr) == SCHED_ATTR_SIZE_VER2);

static int affine_check_attr(struct task_struct *p, const struct sched_attr *attr, int *home)
{
	int node = attr->sched_home_node;

	if (attr->sched_home_flags & ~(SCHED_HOME_FIXED | SCHED_HOME_TOGETHER))
		return -EINVAL;

	/* TOGETHER without a node would clear SCHED_HOME_FIXED as a side effect. */
	if (attr->sched_home_flags == SCHED_HOME_TOGETHER && node == NUMA_NO_NODE &&
	    affine_of(p) && READ_ONCE(p->affine->fixed) && !READ_ONCE(p->affine->together))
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

/* Allocate the state of @p, unless it has it. */
int affine_entity_attach(struct task_struct *p)
{
	struct sched_affine_entity *ae;

	if (READ_ONCE(p->affine))
		return 0;

	affine_first_use();

	ae = affine_entity_alloc(p);
	if (!ae)
		return -ENOMEM;
	if (cmpxchg(&p->affine, NULL, ae))
		kfree(ae);

	return 0;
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
	int ret;

	/*
	 * KEEP_PARAMS keeps the policy too. For an adopted task the request must still say
	 * SCHED_AFFINE, since other kernels give the flag and the fields other meanings.
	 */
	if ((attr->sched_flags & SCHED_FLAG_KEEP_PARAMS) &&
	    !(affine_policy(policy) && sched_affine_member(p)))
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

	ret = affine_entity_attach(p);
	if (ret)
		return ret;

	policy = READ_ONCE(p->policy);
	if (!affine_policy(policy))
		WRITE_ONCE(p->affine->former_policy, policy);

	if (*home == NUMA_NO_NODE && !sched_affine_member(p) &&
	    static_branch_unlikely(&sched_affine_key))
		*home = affine_locate_memory(p, true);

	return 0;
}

/* Make the home of @p match its policy, which has just been set, and @attr. */
void sched_affine_setattr(struct task_struct *p, const struct sched_attr *attr, int home)
{
	bool has_home = attr->sched_flags & SCHED_FLAG_HOME_NODE;
	bool named = has_home && attr->sched_home_node != NUMA_NO_NODE;
	struct sched_affine_entity *ae = READ_ONCE(p->affine);
	enum affine_why why = named ? AFFINE_WHY_NAMED : AFFINE_WHY_MEMORY;
	bool enters;
	int from;

	if (!ae)
		return;

	if (!sched_affine_member(p) || (READ_ONCE(p->flags) & PF_EXITING)) {
		affine_drop_home(p);
		return;
	}

	/* What was asked for under SCHED_AFFINE ends with that policy, also if the home stays. */
	if (ae->has_policy && !affine_policy(p->policy)) {
		WRITE_ONCE(ae->named, false);
		WRITE_ONCE(ae->fixed, false);
		WRITE_ONCE(ae->together, false);
	}
	ae->has_policy = affine_policy(p->policy);

	from = ae->home;
	enters = from == NUMA_NO_NODE;
	if (enters) {
		from = task_node(p);
		WRITE_ONCE(ae->active, jiffies);
		affine_reset_deficit(p);
		affine_pool_expire(from);

		if (!named && (home == NUMA_NO_NODE || !affine_can_run_on(p, home))) {
			home = from;
			why = AFFINE_WHY_RUNNING;
		}
	}

	if (named || enters) {
		affine_pool_transfer(from, home, affine_task_demand(p), NULL);
		affine_set_home(p, home, why);
		WRITE_ONCE(ae->named, named);
		WRITE_ONCE(ae->rehomed, named);
		WRITE_ONCE(ae->oversized, false);
	}

	/* It may be too young for PELT to show it, as a task that has just been placed is. */
	if (enters && task_is_runnable(p)) {
		affine_pool_correct(p, task_node(p), AFFINE_ONE);
		affine_pool_expire(home);
	}

	if (has_home) {
		WRITE_ONCE(ae->fixed, attr->sched_home_flags & SCHED_HOME_FIXED);
		WRITE_ONCE(ae->together, attr->sched_home_flags & SCHED_HOME_TOGETHER);
	}
}

/* After the task is unlocked: make its group match its home, and have its pages follow. */
void sched_affine_finish(struct task_struct *p, const struct sched_attr *attr)
{
	struct sched_affine_entity *ae = READ_ONCE(p->affine);

	if (!ae)
		return;

	if ((attr->sched_flags & SCHED_FLAG_HOME_NODE) || !affine_of(p) ||
	    !rcu_access_pointer(ae->group) ||
	    (rcu_access_pointer(ae->declared) && !READ_ONCE(ae->together)))
		affine_regroup(p);

	if (!affine_of(p))
		affine_set_footprint(p, 0);

	if (affine_of(p) && READ_ONCE(ae->rehomed))
		affine_watch(p);
}

void sched_affine_getattr(struct task_struct *p, struct sched_attr *attr)
{
	struct sched_affine_entity *ae = READ_ONCE(p->affine);

	if (!affine_policy(attr->sched_policy) || !ae)
		return;

	attr->sched_home_node = READ_ONCE(ae->home);
	attr->sched_home_flags = (READ_ONCE(ae->fixed) ? SCHED_HOME_FIXED : 0) |
				 (READ_ONCE(ae->together) ? SCHED_HOME_TOGETHER : 0);
}
