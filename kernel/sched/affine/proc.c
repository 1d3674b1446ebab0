// SPDX-License-Identifier: GPL-2.0
/*
 * /proc/sched_affine and /proc/PID/sched_affine. Their keys and columns are ABI,
 * and new ones go at the end; see Documentation/ABI/testing/procfs-sched_affine.
 */
#include <linux/proc_fs.h>
#include <linux/sched/mm.h>
#include <linux/seq_file.h>

#include "pool.h"
#include "stats.h"
#include "group.h"
#include "memory.h"

static const char *affine_state_name(struct task_struct *p)
{
	static const char * const names[] = {
		[AFFINE_MEM_SETTLED]	= "settled",
		[AFFINE_MEM_PENDING]	= "cooling",
		[AFFINE_MEM_MIGRATING]	= "migrating",
		[AFFINE_MEM_STRANDED]	= "cooling",
	};
	enum affine_mem_state state;
	struct sched_affine_mm *am;

	guard(task_lock)(p);

	if (!p->mm || !affine_applies(p) || !affine_tunable(migrate_rate_mb_per_s))
		return names[AFFINE_MEM_SETTLED];

	/* A task that sleeps has not noticed its new home yet. */
	if (READ_ONCE(p->affine->rehomed) && delayed_work_pending(&p->affine->watch))
		return names[AFFINE_MEM_PENDING];

	am = READ_ONCE(p->mm->affine);
	if (!am || READ_ONCE(am->home) == NUMA_NO_NODE)
		return names[AFFINE_MEM_SETTLED];

	state = READ_ONCE(am->state);
	return names[state == AFFINE_MEM_SETTLED && READ_ONCE(am->sample.astray) ?
		     AFFINE_MEM_STRANDED : state];
}

static long long affine_group_id(struct task_struct *p)
{
	struct affine_group *g;

	/* Under this lock the task is not between two groups. */
	guard(task_lock)(p);

	g = affine_of(p) ? rcu_dereference_protected(p->affine->group, true) : NULL;
	return g ? g->id : -1;
}

/* The first CPU of the cache to which cache-aware balancing draws @p, or -1. */
static int affine_preferred_llc(struct task_struct *p)
{
#ifdef CONFIG_SCHED_CACHE
	struct sched_cache_group *grp;
	struct sched_domain *sd;
	int cpu;

	guard(rcu)();

	grp = rcu_dereference(p->sched_cache_grp);
	cpu = grp && sched_cache_enabled() ? READ_ONCE(grp->cpu) : -1;
	sd = cpu < 0 ? NULL : rcu_dereference(per_cpu(sd_llc, cpu));
	if (sd && sched_affine_allows_llc(p, cpu))
		return cpumask_first(sched_domain_span(sd));
#endif
	return -1;
}

/* A copy of the state of @p, with its run time added up to the last tick. */
static struct sched_affine_entity *affine_snapshot(struct task_struct *p)
{
	struct sched_affine_entity *copy;
	size_t size = struct_size(copy, runtime, nr_node_ids);

	copy = kzalloc(size, GFP_KERNEL);
	if (!copy)
		return NULL;

	copy->home = NUMA_NO_NODE;
	if (!READ_ONCE(p->affine))
		return copy;

	guard(task_rq_lock)(p);

	affine_account(p);

	/* Some fields are the task's own, and may change under the copy. */
	data_race(memcpy(copy, p->affine, size));

	return copy;
}

int proc_pid_sched_affine(struct seq_file *m, struct pid_namespace *ns, struct pid *pid,
			  struct task_struct *p)
{
	struct sched_affine_entity *ae __free(kfree) = affine_snapshot(p);
	struct affine_change *last;
	int node;

	if (!ae)
		return -ENOMEM;

	last = &ae->last_change;
	seq_printf(m, "home %d\n", ae->home);
	seq_printf(m, "home_reason %s\n",
		   ae->home == NUMA_NO_NODE ? "none" : affine_why_names[ae->why]);
	seq_printf(m, "home_fixed %d\n", ae->fixed);
	seq_printf(m, "home_changes %lu\n", ae->home_changes);
	seq_printf(m, "away_ns %llu\n", ae->away);

	for_each_node(node)
		seq_printf(m, "node%d_runtime_ns %llu\n", node, ae->runtime[node]);

	seq_printf(m, "pages_moved %lu\n", ae->pages_moved);
	seq_printf(m, "memory_state %s\n", affine_state_name(p));
	seq_printf(m, "lag_us %ld\n", ae->deficit);
	seq_printf(m, "group %lld\n", affine_group_id(p));
	seq_printf(m, "llc %d\n", affine_preferred_llc(p));

	if (ae->home_changes)
		seq_printf(m, "last_change %d %d %s %llu\n", last->from, last->to,
			   affine_why_names[last->why],
			   jiffies64_to_msecs(get_jiffies_64() - last->time));
	else
		seq_puts(m, "last_change -1 -1 none 0\n");

	seq_printf(m, "former_policy %d\n",
		   affine_policy(READ_ONCE(p->policy)) ? ae->former_policy : -1);

	return 0;
}

static const char * const affine_stat_names[AFFINE_NR_STATS] = {
	[AFFINE_STAT_PLACE]	= "place",
	[AFFINE_STAT_BALANCE]	= "balance",
	[AFFINE_STAT_MEMORY]	= "memory",
	[AFFINE_STAT_TALK]	= "talk",
	[AFFINE_STAT_OTHER]	= "other",
	[AFFINE_STAT_BORROW]	= "borrow",
	[AFFINE_STAT_RETURN]	= "return",
	[AFFINE_STAT_ROTATE]	= "rotate",
};

static void affine_show_pool(struct seq_file *m, int node)
{
	struct affine_pool *pool = &affine_pools[node];
	struct affine_stats sum;
	struct affine_view view;
	int i;

	affine_stats_read(node, &sum);
	affine_pool_read(node, &view);

	seq_printf(m, "%d %d %lu %ld %ld %d %ld %lu", node, view.cpus, READ_ONCE(pool->capacity),
		   max(view.demand.load, 0L),
		   (max(view.demand.runnable, 0L) + view.rt_dl) * 100 / AFFINE_ONE,
		   atomic_read(&pool->nr_homed),
		   /* An old value will do. */
		   DIV_ROUND_CLOSEST(max(data_race(pool->remote.runnable), 0L), AFFINE_ONE),
		   (view.available - min(view.available, view.reserve)) << (PAGE_SHIFT - 10));

	for (i = 0; i < AFFINE_NR_STATS; i++)
		seq_printf(m, " %lu %lu", sum.in[i], sum.out[i]);

	seq_printf(m, " %lu\n", sum.pages_in);
}

static int affine_show(struct seq_file *m, void *v)
{
	int node, i;

	seq_puts(m, "node cpus capacity load busy_pct homed_tasks guests spare_kb");
	for (i = 0; i < AFFINE_NR_STATS; i++)
		seq_printf(m, " %s_in %s_out", affine_stat_names[i], affine_stat_names[i]);
	seq_puts(m, " pages_in\n");

	/* A fixed home outlasts its node's CPUs. */
	for_each_node(node) {
		if (node_state(node, N_CPU) || atomic_read(&affine_pools[node].nr_homed))
			affine_show_pool(m, node);
	}

	return 0;
}

static int __init affine_proc_init(void)
{
	proc_create_single("sched_affine", 0444, NULL, affine_show);
	return 0;
}
fs_initcall(affine_proc_init);
