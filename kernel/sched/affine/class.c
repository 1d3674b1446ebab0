// SPDX-License-Identifier: GPL-2.0
/*
 * SCHED_AFFINE: a scheduling class that keeps tasks near their memory.
 *
 * The class decides where its tasks run. They are queued on the fair runqueue,
 * which decides when, so the two classes rank equal and share CPUs by weight.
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

#define CREATE_TRACE_POINTS
#include <trace/events/sched_affine.h>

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

/* Book the run time of @p so far, before its node or its home changes. */
void affine_account(struct task_struct *p)
{
	struct sched_affine_entity *ae = p->affine;
	u64 delta = p->se.sum_exec_runtime - ae->accounted;

	ae->accounted += delta;
	if (ae->home == NUMA_NO_NODE)
		return;

	ae->runtime[task_node(p)] += delta;
	if (task_node(p) != ae->home)
		ae->away += delta;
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
	if (guest && now - ae->accounted < AFFINE_WORK_NS)
		period = 0;

	ae->next_work = now + period;
	task_work_add(p, &ae->work, TWA_RESUME);
}

static const char * const affine_move_names[] = {
	[AFFINE_MOVE_WAKEUP]	= "wakeup",
	[AFFINE_MOVE_EXEC]	= "exec",
	[AFFINE_MOVE_AFFINITY]	= "affinity",
	[AFFINE_MOVE_LOAD]	= "load",
	[AFFINE_MOVE_ROOM]	= "room",
	[AFFINE_MOVE_SWAP]	= "swap",
	[AFFINE_MOVE_TURN]	= "turn",
};

static enum affine_move affine_move_reason(struct task_struct *p)
{
	enum affine_move move = READ_ONCE(p->affine->move);

	if (!cpumask_test_cpu(task_cpu(p), &p->cpus_mask) || !cpu_active(task_cpu(p)))
		return AFFINE_MOVE_AFFINITY;
	if (!task_on_rq_migrating(p))
		return AFFINE_MOVE_WAKEUP;
	if (move != AFFINE_MOVE_NONE)
		return move;

	return p->in_execve ? AFFINE_MOVE_EXEC : AFFINE_MOVE_LOAD;
}

static void affine_report_move(struct task_struct *p, int new_cpu)
{
	int from = task_node(p), to = cpu_to_node(new_cpu), home = p->affine->home;
	enum affine_move move = affine_move_reason(p);
	const char *reason = affine_move_names[move];

	if (move == AFFINE_MOVE_TURN) {
		affine_count(AFFINE_STAT_ROTATE, from, to);
		trace_sched_affine_rotate(p, home, new_cpu, reason);
	} else if (from != to && to == home) {
		affine_count(AFFINE_STAT_RETURN, from, to);
		trace_sched_affine_return(p, home, new_cpu, reason);
	} else if (from != to) {
		affine_count(AFFINE_STAT_BORROW, from, to);
		trace_sched_affine_borrow(p, home, new_cpu, reason);
	}
}

/* Not a method of the class, since the policy outlasts a boost into another one. */
void __sched_affine_migrate(struct task_struct *p, int new_cpu)
{
	struct sched_affine_entity *ae = affine_of(p);

	if (!ae)
		return;

	if (cpu_to_node(new_cpu) != task_node(p)) {
		affine_account(p);
		if (cpu_to_node(new_cpu) != ae->home)
			ae->next_work = 0;
	}

	if (sched_affine_active(p))
		affine_report_move(p, new_cpu);
}

DEFINE_SCHED_CLASS(affine) = {
	FAIR_RUNQUEUE_METHODS,

	.select_task_rq		= select_task_rq_affine,
	.task_tick		= task_tick_affine,
};
