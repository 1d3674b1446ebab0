// SPDX-License-Identifier: GPL-2.0
/*
 * Helpers for a running task that moves itself, to an idle CPU or in exchange for another task.
 */
#include "select.h"
#include "deficit.h"
#include "rotate.h"
#include "swap.h"

/* Is the caller the first to set out for @cpu in this tick? All CPUs tick at once. */
bool affine_claim(int cpu)
{
	static DEFINE_PER_CPU(unsigned long, claimed);
	unsigned long now = jiffies;

	return xchg(&per_cpu(claimed, cpu), now) != now;
}

/* May @other take the CPU of @p? The caller holds RCU. */
bool affine_may_swap(struct task_struct *p, struct task_struct *other)
{
	return other != p && affine_takes_turns(other) && affine_rq_only_fair(task_rq(p)) &&
	       cpumask_test_cpu(task_cpu(p), &other->cpus_mask) &&
	       sched_core_cookie_match(task_rq(p), other);
}

/* Have current change places with @other, if that is still on @other_cpu. This sleeps. */
void affine_swap(struct task_struct *p, struct task_struct *other, int other_cpu,
		 enum affine_move move)
{
	int cpu = task_cpu(p);

	WRITE_ONCE(p->affine->move, move);
	WRITE_ONCE(other->affine->move, move);
	if (!migrate_swap(p, other, other_cpu, cpu))
		affine_even_out(cpu, other_cpu);
	WRITE_ONCE(other->affine->move, AFFINE_MOVE_NONE);
	WRITE_ONCE(p->affine->move, AFFINE_MOVE_NONE);
}
