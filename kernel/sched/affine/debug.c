// SPDX-License-Identifier: GPL-2.0
/*
 * <debugfs>/sched_affine_check: compare the pools and groups with the tasks.
 */
#include <linux/debugfs.h>
#include <linux/seq_file.h>
#include <linux/stop_machine.h>

#include "pool.h"
#include "group.h"

/* A task that is being born or is dying may have the policy and no home. */
static bool affine_home_matches_policy(struct task_struct *p)
{
	if (affine_of(p))
		return affine_policy(p->policy);

	return !affine_policy(p->policy) || READ_ONCE(p->__state) == TASK_NEW ||
	       (p->flags & PF_EXITING);
}

/* A task that has a home is on the list of a group with that home, and no other task is. */
static bool affine_group_matches_home(struct task_struct *p)
{
	struct affine_group *g = p->affine ? rcu_dereference(p->affine->group) : NULL;

	if (!g)
		return !affine_of(p) || (p->flags & PF_EXITING);

	/* On PREEMPT_RT the holder may have been stopped halfway. */
	return spin_is_locked(&g->lock) ||
	       (g->home == affine_home(p) && refcount_read(&g->ref) >= g->nr_members &&
		list_count_nodes(&p->affine->group_node) == g->nr_members);
}

static unsigned int affine_check_pool(struct seq_file *m, int node)
{
	int homed = 0, on_record = atomic_read(&affine_pools[node].nr_homed), peers = 0;
	struct task_struct *g, *p;

	for_each_process_thread(g, p)
		homed += affine_home(p) == node;

	for (int i = 0; i < AFFINE_GENERATIONS; i++)
		peers += atomic_read(&affine_pools[node].nr_peers[i]);

	if (homed == on_record && homed == peers)
		return 0;

	seq_printf(m, "node %d: %d tasks, %d on record, %d by generation\n",
		   node, homed, on_record, peers);
	return 1;
}

/* Homes change with interrupts off, so none is half changed here. */
static int affine_check(void *data)
{
	struct seq_file *m = data;
	struct task_struct *g, *p;
	unsigned int bad = 0;
	int node;

	guard(rcu)();

	for_each_node(node)
		bad += affine_check_pool(m, node);

	for_each_process_thread(g, p) {
		if (!affine_home_matches_policy(p) || !affine_group_matches_home(p)) {
			seq_printf(m, "pid %d: policy %u, home %d\n", p->pid, p->policy,
				   affine_home(p));
			bad++;
		}
	}

	seq_printf(m, "mismatches %u\n", bad);
	return 0;
}

/* A task may be caught within sched_setattr(), so only a mismatch that lasts is a bug. */
static int affine_check_show(struct seq_file *m, void *v)
{
	return stop_machine(affine_check, m, NULL);
}
DEFINE_SHOW_ATTRIBUTE(affine_check);

static int __init affine_debug_init(void)
{
	debugfs_create_file("sched_affine_check", 0400, NULL, NULL, &affine_check_fops);
	return 0;
}
late_initcall(affine_debug_init);
