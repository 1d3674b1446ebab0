// SPDX-License-Identifier: GPL-2.0
/*
 * Jobs that have a CPU each take turns at the faster ones: the big CPUs of an asymmetric
 * machine, and those whose SMT siblings are idle.
 *
 * Fair's balancer fills the fast CPUs, and then leaves the same jobs on the slow ones. So a
 * job on a slow CPU changes places with one that has lost less time to slow CPUs, by a margin.
 * The same CPUs stay busy, which gives the balancer nothing to undo.
 *
 * One attempt looks at a bounded number of CPUs of the task's own node. A whole core is not
 * worth the contents of a last-level cache, so only a big CPU is looked for beyond that.
 */
#include <linux/sched/task.h>
#include <linux/tick.h>

#include "select.h"
#include "deficit.h"
#include "swap.h"
#include "speed.h"

/* The job that has @cpu to itself and may be interrupted, or NULL. The caller holds RCU. */
static struct task_struct *affine_job_on(int cpu)
{
	struct task_struct *p = rcu_dereference(cpu_rq(cpu)->curr);

	if (READ_ONCE(cpu_rq(cpu)->nr_running) != 1 || tick_nohz_full_cpu(cpu) ||
	    !affine_takes_turns(p) || READ_ONCE(p->affine->speed) != affine_cpu_speed(cpu))
		return NULL;

	return p;
}

static bool affine_outweighs(struct task_struct *p, struct task_struct *other)
{
	return affine_weight(p) * 3 / 4 > affine_weight(other);
}

/* Would @p run faster on @cpu, and may it change places with @other, which runs there? */
static bool affine_may_displace(struct task_struct *p, struct task_struct *other, int cpu)
{
	unsigned long from = arch_scale_cpu_capacity(task_cpu(p));
	unsigned long to = arch_scale_cpu_capacity(cpu);
	unsigned long speed = READ_ONCE(p->affine->speed);

	/* Like fair, ignore a difference of about 5%. */
	if (READ_ONCE(other->affine->speed) <= speed + speed / 20)
		return false;

	if (to <= from + from / 20 && !cpus_share_cache(cpu, task_cpu(p)))
		return false;

	/* Beside cores with SMT, one without is slower, even if its capacity does not say so. */
	if (to == from && cpumask_weight(cpu_smt_mask(cpu)) == 1)
		return false;

	/* A small core can be faster than half of a big one, so either task may move down. */
	if (to != from && uclamp_eff_value(to > from ? other : p, UCLAMP_MIN) > min(from, to))
		return false;

	if (to > from && uclamp_eff_value(p, UCLAMP_MAX) <= from)
		return false;

	return !affine_outweighs(other, p) && affine_may_swap(p, other) &&
	       cpumask_test_cpu(cpu, p->cpus_ptr) && sched_core_cookie_match(cpu_rq(cpu), p);
}

/*
 * How many us more @p has lost to slow CPUs than @other. Jobs that take turns stay within a few
 * margins of each other. A larger difference predates their turns, and is reset.
 */
static long affine_speed_lead(struct task_struct *p, struct task_struct *other)
{
	unsigned long own = READ_ONCE(p->affine->slowed), theirs = READ_ONCE(other->affine->slowed);
	long lead = own - theirs;

	if (abs(lead) <= 8 * affine_turn_margin(true))
		return lead;

	/* This can race with a tick. The next attempt then does it again. */
	if (lead > 0)
		WRITE_ONCE(other->affine->slowed, own);
	else
		WRITE_ONCE(p->affine->slowed, theirs);

	return 0;
}

/* The search for a faster CPU. */
struct affine_faster {
	struct task_struct	*task;		/* that has the best one, or NULL */
	int			cpu;
	long			lead;		/* over that task */
};

static void affine_find_faster(struct task_struct *p, struct affine_faster *best)
{
	struct sched_domain *sd = rcu_dereference(per_cpu(sd_asym_cpucapacity, task_cpu(p))) ?:
				  rcu_dereference(per_cpu(sd_llc, task_cpu(p)));
	int cpu, first, left = 2 * AFFINE_SCAN_CPUS;

	if (!sd)
		return;

	first = cpumask_random(sched_domain_span(sd));
	for_each_cpu_wrap(cpu, sched_domain_span(sd), first) {
		struct task_struct *other = affine_job_on(cpu);
		long lead;

		if (!left--)
			break;
		if (!other || cpu_to_node(cpu) != task_node(p) ||
		    !affine_may_displace(p, other, cpu))
			continue;

		lead = affine_outweighs(p, other) ? LONG_MAX : affine_speed_lead(p, other);
		if (!best->task || lead > best->lead)
			*best = (struct affine_faster){ other, cpu, lead };
	}
}

/* Has @p been slow for long enough to be due a turn, and not looked for a faster CPU since? */
bool affine_speed_turn_due(struct task_struct *p)
{
	struct sched_affine_entity *ae = p->affine;
	unsigned long since = READ_ONCE(ae->speed_since);

	return READ_ONCE(ae->speed) < SCHED_CAPACITY_SCALE && READ_ONCE(ae->speed_seen) != since &&
	       affine_tunable(rotate_lag_ms) &&
	       jiffies - since > usecs_to_jiffies(2 * affine_turn_margin(true));
}

/**
 * affine_rotate_speed - Take a turn at a faster CPU, if one is due
 * @p: current
 *
 * Return: true if a turn may soon be due, since another job has a faster CPU.
 */
bool affine_rotate_speed(struct task_struct *p)
{
	struct sched_affine_entity *ae = p->affine;
	struct affine_faster best = {};

	if (affine_speed_turn_due(p))
		WRITE_ONCE(ae->speed_seen, READ_ONCE(ae->speed_since));

	if (READ_ONCE(ae->speed) == SCHED_CAPACITY_SCALE ||
	    !affine_tunable(rotate_lag_ms) || affine_saves_energy(task_rq(p)))
		return false;

	scoped_guard(rcu) {
		if (affine_job_on(task_cpu(p)) == p)
			affine_find_faster(p, &best);
		if (best.lead <= affine_turn_margin(true) || !affine_claim(best.cpu))
			return best.task;

		get_task_struct(best.task);
	}

	affine_swap(p, best.task, best.cpu, AFFINE_MOVE_TURN);
	put_task_struct(best.task);

	return true;
}
