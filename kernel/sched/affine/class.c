// SPDX-License-Identifier: GPL-2.0
/*
 * SCHED_AFFINE: a scheduling class that keeps tasks near their memory.
 *
 * The class decides where its tasks run. They are queued on the fair runqueue,
 * so the two classes rank equal and share CPUs by weight.
 *
 *   home   the node on which a task prefers to run and to allocate
 *   pool   the CPUs of one node
 *   guest  a task that runs in another pool than its home's
 *
 * Borrowing a remote CPU is quick and soon undone. Changing the home is slow,
 * has hysteresis, and takes the memory along.
 *
 * There is no timer and no kernel thread. The tick queues task work, from which
 * a running task looks after itself on its own CPU time. A sleeping task costs
 * nothing.
 *
 * The design goes back to Erich Focht's node affine scheduler of 2002. See
 * Documentation/scheduler/sched-affine.rst.
 */
#include <linux/task_work.h>

#include "internal.h"

static void affine_work(struct callback_head *work)
{
	struct task_struct *p = current;

	/* Pairs with the test in task_tick_affine(). */
	WRITE_ONCE(work->next, work);

	if ((p->flags & PF_EXITING) || !sched_affine_steers(p))
		return;

	affine_check_home(p);
	affine_process_work(p);
	affine_balance_thread(p);
	affine_gather(p);
	affine_go_home(p);
	affine_push(p);
}

struct sched_affine_entity *affine_entity_alloc(void)
{
	struct sched_affine_entity *ae;

	ae = kzalloc(struct_size(ae, runtime, nr_node_ids), GFP_KERNEL_ACCOUNT);
	if (!ae)
		return NULL;

	ae->home = NUMA_NO_NODE;
	init_task_work(&ae->work, affine_work);
	ae->work.next = &ae->work;

	return ae;
}

/* This can run on another CPU than that of @rq, and for a donor that is not running. */
static void task_tick_affine(struct rq *rq, struct task_struct *p, int queued)
{
	struct sched_affine_entity *ae = affine_of(p);
	u64 now, period = AFFINE_WORK_NS;
	bool guest;

	task_tick_fair(rq, p, queued);

	if (queued || !sched_affine_active(p) || !ae || !task_current(rq, p))
		return;

	guest = task_node(p) != ae->home;

	/* Leave isolated CPUs alone, except to move the home to such a task once. */
	if (!rcu_access_pointer(rq->sd)) {
		if (!guest || ae->fixed || !cpu_is_isolated(cpu_of(rq)))
			return;
	} else {
		affine_renew_charge(p);
		affine_update_lag(rq, p);
	}

	/* Nor interrupt a tickless task that is at home, or that cannot get there. */
	if (cpu_of(rq) != smp_processor_id() &&
	    (!guest || (ae->fixed && affine_cpu_on(p, ae->home) >= nr_cpu_ids)))
		return;

	now = p->se.sum_exec_runtime;
	if (now < ae->next_work || READ_ONCE(ae->work.next) != &ae->work)
		return;

	/* A guest that has just arrived looks for a way home at every tick. */
	if (guest && affine_just_arrived(p))
		period = 0;

	ae->next_work = now + period;
	task_work_add(p, &ae->work, TWA_RESUME);
}

/* Not a method of the class, since the policy outlasts a boost into another one. */
void __sched_affine_migrate(struct task_struct *p, int new_cpu)
{
	struct sched_affine_entity *ae = affine_of(p);

	if (!ae)
		return;

	if (cpu_to_node(new_cpu) != task_node(p)) {
		affine_account(p);
		WRITE_ONCE(ae->arrived, p->se.sum_exec_runtime);
		if (cpu_to_node(new_cpu) != ae->home)
			ae->next_work = 0;
	}

	if (sched_affine_active(p))
		affine_report_move(p, new_cpu);
}

DEFINE_SCHED_CLASS(affine) = {
	FAIR_RUNQUEUE_METHODS,

	.wakeup_preempt		= wakeup_preempt_affine,
	.select_task_rq		= select_task_rq_affine,
	.task_tick		= task_tick_affine,
};
