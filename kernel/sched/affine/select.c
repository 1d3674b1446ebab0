// SPDX-License-Identifier: GPL-2.0
/*
 * Choosing a CPU: at wakeup, and when fair's load balancer offers one.
 *
 * The choice is fair's, unless there is evidence for a better one. A task that is at
 * home stays there, and one that is away takes a CPU at home that is less busy. But a
 * task that is woken by a partner may follow it as under fair, since the two may still
 * have different homes. A wakeup takes no lock here and writes to no shared memory.
 */
#include "../fair.h"
#include "stats.h"
#include "partner.h"
#include "select.h"

/* Scratch space for the search for an idle CPU, with interrupts off. */
static DEFINE_PER_CPU(struct cpumask, affine_idle_mask);

/* May @p go to @cpu, and would it run there at once? */
bool affine_cpu_free(struct task_struct *p, int cpu)
{
	return cpu_active(cpu) && choose_idle_cpu(cpu, p) &&
	       sched_core_cookie_match(cpu_rq(cpu), p);
}

/* A search for an idle CPU. */
struct affine_search {
	struct cpumask		*cpus;		/* the candidates that have not been probed */
	int			probes;		/* how many more may be */
	int			thread;		/* the first idle CPU on a busy core, or -1 */
};

/* An idle core for @p among @within, or -1. */
static int affine_probe(struct task_struct *p, struct affine_search *search,
			const struct cpumask *within)
{
	while (search->probes) {
		int cpu = cpumask_next_and_wrap(task_cpu(p), search->cpus, within);

		if (cpu >= nr_cpu_ids)
			break;

		search->probes--;
		__cpumask_clear_cpu(cpu, search->cpus);
		if (!affine_cpu_free(p, cpu))
			continue;

		if (!sched_smt_active() || is_core_idle(cpu))
			return cpu;
		if (search->thread < 0)
			search->thread = cpu;
	}

	return -1;
}

/*
 * An idle CPU for @p that is less than @max_distance from @home, or -1. Nearer nodes come
 * first. At one distance a whole core does, and then the cache that @p last used. It takes a
 * few passes over a cpumask for each distance, and a bounded number of probes. An idle CPU that
 * it misses is left to load balancing.
 */
int affine_find_idle(struct task_struct *p, int home, int max_distance)
{
	struct affine_search search = { .probes = AFFINE_SCAN_CPUS, .thread = -1 };
	const struct cpumask *hop;
	struct sched_domain *llc;

	guard(irqsave)();
	guard(rcu)();

	search.cpus = this_cpu_ptr(&affine_idle_mask);

	/* Other CPUs keep changing the idle mask, so each candidate is probed. */
	if (!data_race(cpumask_and(search.cpus, sched_idle_candidates(), p->cpus_ptr) &&
		       cpumask_and(search.cpus, search.cpus, affine_span(p))))
		return -1;

	llc = rcu_dereference(per_cpu(sd_llc, task_cpu(p)));

	for_each_numa_hop_mask(hop, home) {
		int cpu = cpumask_first_and(search.cpus, hop);

		if (cpu >= nr_cpu_ids)
			continue;
		if (node_distance(home, cpu_to_node(cpu)) >= max_distance)
			break;

		cpu = -1;
		if (llc && cpumask_subset(sched_domain_span(llc), hop))
			cpu = affine_probe(p, &search, sched_domain_span(llc));
		if (cpu < 0)
			cpu = affine_probe(p, &search, hop);
		if (cpu >= 0)
			return cpu;
		if (search.thread >= 0 || !search.probes)
			break;
	}

	return search.thread;
}

/* Would moving @p from @src to @dst even them out, and not just exchange their roles? */
bool affine_evens_out(struct task_struct *p, unsigned long src_weight, struct rq *dst)
{
	unsigned long weight = affine_weight(p);

	return affine_rq_weight(dst) + weight + weight / 4 < src_weight;
}

static bool affine_current_alone(void)
{
	struct rq *rq = this_rq();

	/* A wakeup from elsewhere may make this wrong, as it could a moment later. */
	return data_race(rq->nr_running - (rq->cfs.h_nr_queued - rq->cfs.h_nr_runnable)) == 1;
}

/* A CPU at home to start from, one that @p has used if possible, or nr_cpu_ids and above. */
static int affine_target(struct task_struct *p, int home, int prev_cpu)
{
	const struct cpumask *node = cpumask_of_node(home);
	int cpu = prev_cpu;

	if (!cpumask_test_cpu(cpu, node) || !cpumask_test_cpu(cpu, p->cpus_ptr))
		cpu = cpumask_any_and_distribute(node, p->cpus_ptr);

	if (cpu == prev_cpu || (cpu < nr_cpu_ids && cpumask_test_cpu(cpu, affine_span(p))))
		return cpu;

	return affine_cpu_on(p, home);
}

/* At fork and exec. */
static noinline int affine_select_new(struct task_struct *p, int home, int prev_cpu, int wake_flags)
{
	int cpu = affine_target(p, home, prev_cpu), this_cpu = smp_processor_id();
	int idle, reach = affine_reach();

	/* This CPU is about to be free: @p is current, or the command of a script. */
	bool vacated = affine_current_alone() && cpumask_test_cpu(this_cpu, p->cpus_ptr) &&
		       ((wake_flags & WF_EXEC) || p->affine->command);

	if (cpu >= nr_cpu_ids)
		return select_task_rq_fair(p, prev_cpu, wake_flags);

	if ((wake_flags & WF_EXEC) && vacated && cpu == this_cpu)
		return cpu;

	cpu = select_task_rq_fair(p, cpu, wake_flags | WF_NODE);
	if (choose_idle_cpu(cpu, p))
		return cpu;

	if (vacated && node_distance(home, cpu_to_node(this_cpu)) < reach) {
		cpu = this_cpu;
		reach = max(node_distance(home, cpu_to_node(this_cpu)), LOCAL_DISTANCE + 1);
	}

	idle = affine_find_idle(p, home, reach);
	return idle >= 0 ? idle : cpu;
}

/* Fair has chosen @cpu, on another node. Is there one at @home that is as good? */
static int affine_select_return(struct task_struct *p, int home, int cpu, int wake_flags)
{
	int idle, target = affine_target(p, home, cpu);

	if (target >= nr_cpu_ids)
		return cpu;

	target = select_task_rq_fair(p, target, wake_flags | WF_NODE);
	if (affine_cpu_free(p, target))
		return target;

	idle = affine_find_idle(p, home, LOCAL_DISTANCE + 1);
	if (idle >= 0)
		return idle;

	return affine_rq_only_fair(cpu_rq(target)) && !choose_idle_cpu(cpu, p) &&
	       sched_core_cookie_match(cpu_rq(target), p) &&
	       affine_rq_weight(cpu_rq(target)) < affine_rq_weight(cpu_rq(cpu)) ? target : cpu;
}

int select_task_rq_affine(struct task_struct *p, int prev_cpu, int wake_flags)
{
	int cpu, home = affine_home(p);
	bool partner;

	if (!static_branch_unlikely(&sched_affine_key) || home == NUMA_NO_NODE ||
	    (wake_flags & WF_CURRENT_CPU))
		return select_task_rq_fair(p, prev_cpu, wake_flags);

	if (!(wake_flags & WF_TTWU)) {
		cpu = affine_select_new(p, home, prev_cpu, wake_flags);

		/* A new task's first CPU does not go through set_task_cpu(). */
		if ((wake_flags & WF_FORK) && cpu_to_node(cpu) != home)
			affine_report_move(p, cpu);
		return cpu;
	}

	WRITE_ONCE(p->affine->active, jiffies);
	if (!affine_tunable(attract) || affine_saves_energy(this_rq()))
		return select_task_rq_fair(p, prev_cpu, wake_flags);

	partner = affine_note_wakeup(p, wake_flags) && (wake_flags & WF_SYNC);

	if (affine_tunable(steal_delay_ms) ||
	    ((!partner || p->affine->fixed) && cpu_to_node(prev_cpu) == home)) {
		cpu = affine_target(p, home, prev_cpu);
		cpu = cpu < nr_cpu_ids ? select_task_rq_fair(p, cpu, wake_flags | WF_NODE) :
					 select_task_rq_fair(p, prev_cpu, wake_flags);
	} else {
		cpu = select_task_rq_fair(p, prev_cpu, wake_flags);
		if (cpu_to_node(cpu) != home &&
		    (!partner || p->affine->fixed || affine_home(current) == home))
			cpu = affine_select_return(p, home, cpu, wake_flags);
	}

	/*
	 * Borrow a CPU outside of the cache that fair has searched only if the wait would
	 * outlast a cold start. The length of the last run of @p is the estimate of the wait.
	 */
	if (partner || choose_idle_cpu(cpu, p) ||
	    p->se.sum_exec_runtime - p->se.prev_sum_exec_runtime < sysctl_sched_migration_cost)
		return cpu;

	home = affine_find_idle(p, home, affine_reach());
	return home >= 0 ? home : cpu;
}

/* Have remote CPUs been asking for @p for as long as the operator wants? */
static bool affine_may_steal(struct task_struct *p)
{
	unsigned long delay = msecs_to_jiffies(affine_tunable(steal_delay_ms));
	struct sched_affine_entity *ae = p->affine;
	unsigned long mark = p->nvcsw + ae->arrived;

	if (!delay)
		return true;

	/* The wait starts again after a sleep, a change of node, or long without a request. */
	if (ae->wanted_mark != mark || jiffies - ae->wanted_since > delay + 2 * HZ) {
		ae->wanted_mark = mark;
		ae->wanted_since = jiffies;
	}

	return jiffies - ae->wanted_since >= delay;
}

/* Fair tries harder after a failure, which tasks of its own class on @src may depend on. */
static enum affine_pull affine_refuse(struct rq *src)
{
	int left = AFFINE_SCAN_TASKS;
	struct task_struct *p;

	list_for_each_entry_reverse(p, &src->cfs_tasks, se.group_node) {
		if (!is_affine_class(p->sched_class) && !task_on_cpu(src, p))
			return AFFINE_PULL_SKIP;
		if (!--left)
			break;
	}

	return AFFINE_PULL_REFUSE;
}

/*
 * Has a kernel thread just preempted @p, which had @rq to itself? Most run for less time than
 * a move costs. The stopper may be running in order to move @p.
 */
static bool affine_just_preempted(struct task_struct *p, struct rq *rq)
{
	struct task_struct *curr = rcu_dereference_sched(rq->curr);

	return is_per_cpu_kthread(curr) && curr != rq->stop &&
	       rq->cfs.h_nr_runnable <= 1 + is_fair_class(curr->sched_class) &&
	       rq_clock_task(rq) - p->se.exec_start < sysctl_sched_migration_cost;
}

/* Borrowing is left to fair's balancer, which already knows when a CPU has nothing to do. */
enum affine_pull __sched_affine_can_pull(struct task_struct *p, struct rq *src, struct rq *dst)
{
	int from = cpu_to_node(cpu_of(src)), to = cpu_to_node(cpu_of(dst));
	bool attract = affine_tunable(attract), busy = READ_ONCE(dst->nr_running);
	int home = affine_home(p);
	bool leaves = from == home;

	lockdep_assert_rq_held(src);

	if (from == to || (!leaves && to != home))
		return AFFINE_PULL_ANY;

	/* Refuse a move that would only reverse the imbalance. */
	if (attract && busy && affine_rq_only_fair(src) &&
	    !affine_evens_out(p, affine_rq_weight(src), dst))
		return affine_refuse(src);

	if (leaves && ((attract && affine_just_preempted(p, src)) || !affine_may_steal(p)))
		return affine_refuse(src);

	if (!attract)
		return AFFINE_PULL_ANY;

	/*
	 * Treat it as cache-hot if it is next to run: its partners are at home, and would follow
	 * it at wakeup. In a longer queue the wait costs more than that.
	 */
	if (leaves && src->cfs.h_nr_runnable <= 2 && affine_rq_only_fair(src) &&
	    affine_has_partners(p) && !affine_partners_elsewhere(p))
		return AFFINE_PULL_HOT;

	return leaves && busy ? AFFINE_PULL_HOT : AFFINE_PULL_COLD;
}

bool __sched_affine_holds(struct task_struct *p, int cpu)
{
	int home = affine_home(p);

	return affine_tunable(attract) && task_node(p) == home && cpu_to_node(cpu) != home;
}

bool __sched_affine_allows_llc(struct task_struct *p, int cpu)
{
	int home = affine_home(p);

	return task_node(p) == home && cpu_to_node(cpu) == home;
}
