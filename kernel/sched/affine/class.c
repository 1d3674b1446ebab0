// SPDX-License-Identifier: GPL-2.0
/*
 * SCHED_AFFINE: a scheduling class that keeps tasks near their memory and each other.
 *
 * The class decides where its tasks run. They are queued on the fair runqueue, so
 * the two classes rank equal and share CPUs by weight.
 *
 *   home         the node on which a task prefers to run and to allocate
 *   group        tasks that have one home and move together
 *   pool         the CPUs and memory of one node
 *   remote task  one that has borrowed a CPU on another node than its home
 *
 * Borrowing is quick, soon undone, and moves no page. Changing the home takes the
 * memory along, and is decided by the cost model in cost.c. On a machine with one node
 * there is neither, and CPU-bound tasks only take turns.
 *
 * The tick queues task work, in which a running task does the periodic work on its own
 * CPU time. A timer or a kernel worker runs only while some memory is to be moved.
 *
 * This file has the class's methods and the hooks for a task's life cycle. The design
 * goes back to Erich Focht's node affine scheduler of 2002; see
 * Documentation/scheduler/sched-affine.rst.
 */
#include <linux/task_work.h>

#include "../fair.h"
#include "key.h"
#include "pool.h"
#include "stats.h"
#include "group.h"
#include "copy.h"
#include "unite.h"
#include "place.h"
#include "balance.h"
#include "select.h"
#include "deficit.h"
#include "rotate.h"
#include "speed.h"
#include "return.h"
#include "class.h"

/*
 * Run time since @then. That includes time outside the class, so limit it to two periods of
 * the remote tick, at which the work of a tickless task runs.
 */
static u64 affine_ran_since(u64 now, u64 then)
{
	return min_t(u64, now - then, 2ULL * NSEC_PER_SEC);
}

/* Look after the home and the memory of current. Returns whether to look again soon. */
static bool affine_home_work(struct task_struct *p, u64 now, u64 ran)
{
	struct sched_affine_entity *ae = p->affine;
	struct sched_affine_mm *am;
	bool again = true;

	/* A new task makes a pass at once: a script's commands may not last for another. */
	if (now - ae->last_pass >= AFFINE_PASS_NS || !ae->last_pass) {
		again = affine_balance(p, affine_ran_since(now, ae->last_pass));
		ae->last_pass = now;
	}

	am = affine_mm_trylock(p, p->mm);
	if (am) {
		u64 all_ran = affine_survey(p, am);

		if (all_ran) {
			affine_unite_threads(p, am, all_ran);
			affine_unite_sharers(p, am, all_ran);
		}
		if (affine_memory_work(p, am, ran))
			affine_copy_start(p, am);
		affine_mm_unlock(am);
	}

	return again;
}

static void affine_work(struct callback_head *work)
{
	struct task_struct *p = current;
	struct sched_affine_entity *ae = p->affine;
	u64 now = READ_ONCE(p->se.sum_exec_runtime), ran = affine_ran_since(now, ae->last_work);
	bool again = false;

	WRITE_ONCE(ae->last_work, now);

	/* Pairs with the test in task_tick_affine(). */
	WRITE_ONCE(work->next, work);

	/* init runs task work while it mounts the root, before it has an mm. */
	if ((p->flags & PF_EXITING) || !p->mm || !affine_enabled() ||
	    !is_affine_class(READ_ONCE(p->sched_class)))
		return;

	/* The mean deficit comes from the pools, which a pass would refresh. */
	if (sched_affine_active(p))
		again = affine_home_work(p, now, ran);
	else if (READ_ONCE(ae->cpu_bound))
		affine_pool_refresh(task_node(p));

	affine_update_mean_deficit();
	affine_return(p);
	affine_rotate(p);
	again |= affine_rotate_speed(p);

	WRITE_ONCE(ae->period, again ? AFFINE_PASS_NS : AFFINE_LONG_PASS_NS);
}

static bool affine_work_due(struct rq *rq, struct task_struct *p, bool remote)
{
	struct sched_affine_entity *ae = p->affine;
	u64 ran = p->se.sum_exec_runtime - READ_ONCE(ae->last_work);

	if (ran >= READ_ONCE(ae->period) || affine_turn_due(rq, p) || affine_speed_turn_due(p))
		return true;

	/* Run the work sooner for a remote task, unless it mostly waits in a long queue. */
	if (remote && rq->cfs.h_nr_runnable <= AFFINE_SCAN_TASKS / 2)
		return ran >= AFFINE_PASS_NS || (ae->cpu_bound && affine_just_arrived(p));

	return ran >= AFFINE_PASS_NS && READ_ONCE(ae->new_partner);
}

/* This can run on another CPU than that of @rq, and for a donor that is not running. */
static void task_tick_affine(struct rq *rq, struct task_struct *p, int queued)
{
	struct sched_affine_entity *ae = affine_of(p);
	bool remote;

	task_tick_fair(rq, p, queued);

	/* Hinting faults give the footprint again. */
	if (ae && !affine_enabled())
		affine_set_footprint(p, 0);

	if (queued || !affine_enabled() || !ae || !task_current(rq, p))
		return;

	remote = task_node(p) != ae->home;
	WRITE_ONCE(ae->active, jiffies);
	affine_update_cpu_bound(p);
	affine_update_deficit(rq, p);
	affine_pool_renew(p);

	/* Interrupt a tickless task only if it is away from home and that can change. */
	if (cpu_of(rq) != smp_processor_id() &&
	    (!remote || (ae->fixed && !affine_can_run_on(p, ae->home))))
		return;

	if (affine_work_due(rq, p, remote) && READ_ONCE(ae->work.next) == &ae->work)
		task_work_add(p, &ae->work, TWA_RESUME);
}

DEFINE_SCHED_CLASS(affine) = {
	FAIR_RUNQUEUE_METHODS,

	.wakeup_preempt		= wakeup_preempt_fair,
	.select_task_rq		= select_task_rq_affine,
	.task_tick		= task_tick_affine,
};

/* Not a method of the class, since the policy outlasts a boost into another one. */
void __sched_affine_migrate(struct task_struct *p, int new_cpu)
{
	struct sched_affine_entity *ae = affine_of(p);

	if (!ae)
		return;

	if (cpu_to_node(new_cpu) != task_node(p)) {
		affine_account(p);
		if (task_on_rq_migrating(p))
			affine_discount_remote(p);
		WRITE_ONCE(ae->arrived, p->se.sum_exec_runtime);

		/* A wakeup must not write to the pools, and leaves this to the next tick. */
		if (task_on_rq_migrating(p))
			affine_pool_correct(p, cpu_to_node(new_cpu), AFFINE_AS_BEFORE);
	}

	if (affine_enabled())
		affine_report_move(p, new_cpu);
}

struct sched_affine_entity *affine_entity_alloc(struct task_struct *p)
{
	struct sched_affine_entity *ae;

	ae = kzalloc(struct_size(ae, runtime, nr_node_ids), GFP_KERNEL_ACCOUNT);
	if (!ae)
		return NULL;

	ae->task = p;
	ae->home = NUMA_NO_NODE;
	ae->correction.home = NUMA_NO_NODE;
	ae->rent.node = NUMA_NO_NODE;
	ae->ties.node = NUMA_NO_NODE;
	ae->found_node = NUMA_NO_NODE;
	ae->active = jiffies;
	ae->placed = jiffies;
	ae->next_scan = jiffies;
	ae->last_work = READ_ONCE(p->se.sum_exec_runtime);
	ae->last_pass = ae->last_work;
	init_task_work(&ae->work, affine_work);
	ae->work.next = &ae->work;
	affine_watch_init(ae);

	return ae;
}

int sched_affine_fork(struct task_struct *p, u64 clone_flags)
{
	/* Threads that fork together wait long for mmap_lock, and would be load meanwhile. */
	if (!(clone_flags & CLONE_THREAD) && affine_of(current) && affine_applies(current) &&
	    affine_nr_threads(current) > 1)
		affine_place_launcher();

	p->affine = NULL;
	p->affine_adopted = sched_affine_adopts(p);

	/* An adopted task joins the class whenever it gets a normal policy, which cannot fail. */
	if (!affine_policy(p->policy) && !p->affine_adopted)
		return 0;

	p->affine = affine_entity_alloc(p);
	if (!p->affine)
		return -ENOMEM;

	p->affine->has_policy = affine_policy(p->policy);
	if (affine_of(current)) {
		p->affine->generation = current->affine->generation + 1;
		p->affine->former_policy = READ_ONCE(current->affine->former_policy);
	}

	/* Placement reads h_load before the first enqueue applies a nice value that was reset. */
	if (p->se.load.weight < min(current->se.load.weight, p->se.h_load.weight))
		p->se.h_load = p->se.load;

	return 0;
}

/* Only now is the fork sure to succeed, and the child sure to exit. */
void sched_affine_post_fork(struct task_struct *p)
{
	if (p->mm && p->mm != current->mm)
		WRITE_ONCE(p->mm->affine_tgid, p->tgid);

	/* Another task may be giving it its state and the policy, in that order. */
	if (READ_ONCE(p->affine) && sched_affine_member(p))
		affine_place_child(p);
}

/* The new task @p is about to be enqueued, and PELT has made its own guess at its demand. */
void __sched_affine_wake_new(struct task_struct *p)
{
	if (!affine_of(p))
		return;

	affine_reset_deficit(p);

	/* The correction counts the task at home. PELT would count it again where it runs. */
	if (affine_applies(p))
		p->se.avg.runnable_avg = 0;
	affine_pool_correct(p, task_node(p), AFFINE_ONE);
}

void sched_affine_exec(struct task_struct *p)
{
	if (affine_applies(p))
		affine_place_again(p, true);
}

/* @p exits, or has been given another policy. Needs task_rq_lock(). */
void affine_drop_home(struct task_struct *p)
{
	struct sched_affine_entity *ae = p->affine;

	if (ae->home == NUMA_NO_NODE)
		return;

	affine_pool_transfer(ae->home,
			     READ_ONCE(p->flags) & PF_EXITING ? NUMA_NO_NODE : task_node(p),
			     affine_task_demand(p), NULL);
	affine_set_home(p, NUMA_NO_NODE, AFFINE_WHY_RUNNING);
	WRITE_ONCE(ae->fixed, false);
	WRITE_ONCE(ae->together, false);
}

/* Take the demand away before the parent hears of the exit and starts the next job. */
void sched_affine_exit(struct task_struct *p)
{
	if (!READ_ONCE(p->affine))
		return;

	affine_watch_exit(p);
	affine_place_exit(p);
	affine_group_leave(p);

	guard(task_rq_lock)(p);
	affine_drop_home(p);
}

void sched_affine_free(struct task_struct *p)
{
	if (!p->affine)
		return;

	/* sched_setattr() can give a task its first home just as it exits. */
	if (affine_of(p)) {
		guard(task_rq_lock)(p);
		affine_drop_home(p);
	}

	kfree(p->affine);
}
