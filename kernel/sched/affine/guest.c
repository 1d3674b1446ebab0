// SPDX-License-Identifier: GPL-2.0
/*
 * Going home, for a guest that does not sleep.
 *
 * Fair's balancer moves nothing while the load is even, so the guest moves itself.
 * It never leaves the load less even than it was. One attempt is O(CPUs at home).
 */
#include <linux/sched/task.h>

#include "internal.h"

/* The tick in which a guest last set out for this CPU. All CPUs tick at once. */
static DEFINE_PER_CPU(unsigned long, affine_claimed);

/* Where a guest could go. */
struct affine_way_home {
	int			idle_cpu;
	int			light_cpu;
	struct task_struct	*guest;
	struct task_struct	*resident;
};

/* Can @p and @other, which runs on @rq, change places with no harm to @other's share? */
static bool affine_can_swap(struct task_struct *p, struct task_struct *other, struct rq *rq)
{
	unsigned long mine = affine_weight(p), theirs = affine_weight(other);
	struct rq *here = task_rq(p);

	if (other == p || !sched_affine_steers(other) || !affine_of(other) ||
	    !affine_rq_only_fair(here) || !cpumask_test_cpu(cpu_of(here), &other->cpus_mask))
		return false;

	if (READ_ONCE(here->nr_running) == 1 && READ_ONCE(rq->nr_running) == 1)
		return true;

	if (abs_diff(mine, theirs) > min(mine, theirs) / 4)
		return false;

	return affine_home(other) == task_node(p) ||
	       affine_rq_weight(here) <= affine_rq_weight(rq) + theirs / 4;
}

static void affine_scan_home(struct task_struct *p, int home, struct affine_way_home *way)
{
	const struct cpumask *span = affine_span(p), *cpus = cpumask_of_node(home);
	int cpu, first = affine_any_cpu(home);
	unsigned long lightest = ULONG_MAX;

	for_each_cpu_wrap(cpu, cpus, first) {
		struct rq *rq = cpu_rq(cpu);
		struct task_struct *other;

		if (!cpumask_test_cpu(cpu, p->cpus_ptr) || !cpumask_test_cpu(cpu, span))
			continue;

		if (affine_cpu_free(p, cpu)) {
			way->idle_cpu = cpu;
			return;
		}

		if (!affine_rq_only_fair(rq) || !sched_core_cookie_match(rq, p))
			continue;

		if (affine_rq_weight(rq) < lightest) {
			lightest = affine_rq_weight(rq);
			way->light_cpu = cpu;
		}

		other = rcu_dereference(rq->curr);
		if (!affine_can_swap(p, other, rq))
			continue;

		if (affine_home(other) != home) {
			/* A guest that gains nothing by it is not sent on at once. */
			if (affine_home(other) == task_node(p) ||
			    (!way->guest && !affine_just_arrived(other)))
				way->guest = other;
		} else if (!way->resident || affine_lag(other) < affine_lag(way->resident)) {
			way->resident = other;
		}
	}
}

/* The weight on the CPUs of @node, plus @extra, for each of them. */
static unsigned long affine_node_level(int node, long extra)
{
	unsigned int cpus = 0;
	long weight = extra;
	int cpu;

	for_each_cpu_and(cpu, cpumask_of_node(node), cpu_active_mask) {
		if (rcu_access_pointer(cpu_rq(cpu)->sd)) {
			weight += affine_rq_weight(cpu_rq(cpu));
			cpus++;
		}
	}

	return max(weight, 0L) / max(cpus, 1U);
}

/* Should @p join the tasks on @cpu, at @home? Yes if that evens out the CPUs or the nodes. */
static bool affine_should_join(struct task_struct *p, int home, int cpu)
{
	unsigned long here = affine_rq_weight(task_rq(p));
	long weight = affine_weight(p);

	if (affine_evens_out(p, here, cpu_rq(cpu)))
		return true;

	return affine_rq_weight(cpu_rq(cpu)) + weight * 3 / 4 < here &&
	       affine_node_level(home, weight) <= affine_node_level(task_node(p), -weight * 3 / 4);
}

static bool affine_claim(int cpu)
{
	unsigned long now = jiffies;

	return xchg(&per_cpu(affine_claimed, cpu), now) != now;
}

static void affine_swap(struct task_struct *p, struct task_struct *other, int cpu,
			enum affine_move move)
{
	WRITE_ONCE(p->affine->move, move);
	WRITE_ONCE(other->affine->move, move);
	migrate_swap(p, other, cpu, task_cpu(p));
	WRITE_ONCE(other->affine->move, AFFINE_MOVE_NONE);
}

/* Move current home, or nearer to it, if it is a guest and there is a way. */
void affine_go_home(struct task_struct *p)
{
	struct affine_way_home way = { .idle_cpu = -1, .light_cpu = -1 };
	enum affine_move move = AFFINE_MOVE_SWAP;
	struct task_struct *other = NULL;
	int cpu, home = affine_home(p);

	if (home == NUMA_NO_NODE || home == task_node(p) || !affine_tunable(attract))
		return;

	scoped_guard(rcu) {
		affine_scan_home(p, home, &way);

		if (way.idle_cpu >= 0) {
			cpu = way.idle_cpu;
		} else if (way.light_cpu >= 0 && affine_should_join(p, home, way.light_cpu)) {
			cpu = way.light_cpu;
		} else if (way.guest) {
			other = way.guest;
		} else if (way.resident && affine_has_turn(p, way.resident, true)) {
			other = way.resident;
			move = AFFINE_MOVE_TURN;
		} else {
			cpu = affine_find_idle(p, home, node_distance(home, task_node(p)));
		}

		if (other) {
			get_task_struct(other);
			cpu = task_cpu(other);
		}
	}

	if (other) {
		if (cpu_to_node(cpu) == home)
			affine_swap(p, other, cpu, move);
		put_task_struct(other);
	} else if (cpu >= 0 && affine_claim(cpu)) {
		WRITE_ONCE(p->affine->move, AFFINE_MOVE_ROOM);
		migrate_task_to(p, cpu);
	}

	WRITE_ONCE(p->affine->move, AFFINE_MOVE_NONE);
}
