// SPDX-License-Identifier: GPL-2.0
/*
 * kernel.sched_affine_all: run the SCHED_NORMAL and SCHED_BATCH tasks of all users in the
 * class, without changing their policy.
 *
 * While it is set, every task but the kernel's threads is "adopted", whatever its policy.
 * Whether a task belongs to the class then follows from its policy and that flag, which
 * both change under task_rq_lock(); see sched_affine_policy().
 */
#include <linux/memcontrol.h>
#include <linux/mutex.h>
#include <linux/pid_namespace.h>
#include <linux/sched/mm.h>
#include <linux/sched/task.h>

#include "key.h"
#include "sample.h"
#include "attr.h"
#include "all.h"

static DEFINE_MUTEX(affine_all_mutex);

static void affine_update_class(struct task_struct *p)
{
	const struct sched_class *class = sched_affine_member(p) ? &affine_sched_class :
								   &fair_sched_class;

	/* Otherwise the class is chosen when a boost ends, or sched_ext is unloaded. */
	if (!is_fair_class(p->sched_class) || p->sched_class == class)
		return;

	/* switched_to() would attach its load before wake_up_new_task() has initialised it. */
	if (READ_ONCE(p->__state) == TASK_NEW) {
		p->sched_class = class;
		return;
	}

	scoped_guard(sched_change, p, DEQUEUE_SAVE | DEQUEUE_MOVE | DEQUEUE_CLASS)
		p->sched_class = class;
}

/*
 * The node that has the memory of @p, or NUMA_NO_NODE. It is looked for once for a process, and
 * without waiting for mmap_lock, which a process can hold for long.
 */
static int affine_first_home(struct task_struct *p)
{
	struct sched_affine_entity *leader;

	if (thread_group_leader(p) && static_branch_unlikely(&sched_affine_key))
		WRITE_ONCE(p->affine->found_node, affine_locate_memory(p, false));

	guard(rcu)();

	leader = pid_alive(p) ? READ_ONCE(READ_ONCE(p->group_leader)->affine) : NULL;
	return leader ? READ_ONCE(leader->found_node) : NUMA_NO_NODE;
}

/* Adopt @p or release it, as the sysctl says. This may sleep. Returns 0 or -ENOMEM. */
int sched_affine_update_task(struct task_struct *p)
{
	static const struct sched_attr no_request;
	int home = NUMA_NO_NODE;

	if (sched_affine_adopts(p)) {
		if (affine_entity_attach(p))
			return -ENOMEM;
		if (!READ_ONCE(p->affine_adopted))
			home = affine_first_home(p);
	}

	scoped_guard(task_rq_lock, p) {
		/* If the sysctl has been set since the test above, its writer will get here too. */
		bool adopted = sched_affine_adopts(p) && READ_ONCE(p->affine);

		if (adopted == p->affine_adopted || (READ_ONCE(p->flags) & PF_EXITING))
			return 0;

		WRITE_ONCE(p->affine_adopted, adopted);
		affine_update_class(p);
		sched_affine_setattr(p, &no_request, home);
	}

	sched_affine_finish(p, &no_request);
	return 0;
}

/* A reference to the task with the lowest pid from *@nr on, which is set to that pid. */
static struct task_struct *affine_next_task(int *nr)
{
	struct pid *pid;

	guard(rcu)();

	for (; (pid = find_ge_pid(*nr, &init_pid_ns)); (*nr)++) {
		struct task_struct *p = get_pid_task(pid, PIDTYPE_PID);

		*nr = pid_nr(pid);
		if (p)
			return p;
	}

	return NULL;
}

/*
 * Apply the sysctl and the kill switch to all tasks. Returns 0, or -ENOMEM if some could
 * not be adopted. Those stay normal tasks, and another call tries them again.
 */
int affine_update_all(void)
{
	struct mem_cgroup *old_memcg;
	struct task_struct *p;
	int ret = 0;

	guard(mutex)(&affine_all_mutex);

	if (affine_tunable(all) && affine_tunable(enabled)) {
		affine_first_use();
		WRITE_ONCE(sched_affine_all, true);
	} else if (sched_affine_all) {
		WRITE_ONCE(sched_affine_all, false);
	} else {
		return 0;
	}

	/*
	 * A fork attaches the pid with interrupts off. Either that has happened by the end of
	 * this, or sched_affine_recheck() sees the new value.
	 */
	synchronize_rcu();

	/* The state of other users' tasks is not the writer's to pay for. */
	old_memcg = set_active_memcg(root_mem_cgroup);

	/*
	 * The leaders go first, for affine_first_home(), and once more at the end: a thread that
	 * calls exec takes its leader's pid, which the second pass may be past already.
	 */
	for (int pass = 0; pass < 3; pass++) {
		for (int nr = 1; (p = affine_next_task(&nr)); nr++) {
			if (pass == 1 || thread_group_leader(p))
				ret = sched_affine_update_task(p) ?: ret;
			put_task_struct(p);
			cond_resched();
		}
	}

	set_active_memcg(old_memcg);
	return ret;
}
late_initcall(affine_update_all);
