// SPDX-License-Identifier: GPL-2.0
/*
 * <debugfs>/sched_affine_check: recount each pool's books from the tasks.
 */
#include <linux/debugfs.h>
#include <linux/seq_file.h>
#include <linux/stop_machine.h>

#include "internal.h"

/* A task that is being born or is dying may have the policy and no home. */
static bool affine_home_matches_policy(struct task_struct *p)
{
	if (affine_of(p))
		return affine_policy(p->policy);

	return !affine_policy(p->policy) || READ_ONCE(p->__state) == TASK_NEW ||
	       (p->flags & PF_EXITING);
}

static unsigned int affine_check_pool(struct seq_file *m, int node)
{
	struct affine_pool *pool = &affine_pools[node];
	struct affine_demand sum[2] = {};
	unsigned int homed = 0, bad = 0;
	struct task_struct *g, *p;

	for_each_process_thread(g, p) {
		struct affine_charge *charge;

		if (affine_home(p) != node)
			continue;

		homed++;
		charge = &p->affine->charge;
		if (pool->charged[charge->gen & 1].gen == charge->gen)
			affine_demand_add(&sum[charge->gen & 1], &charge->demand);
	}

	if (homed != pool->nr_homed) {
		seq_printf(m, "node %d: %u tasks, %u on record\n", node, homed, pool->nr_homed);
		bad++;
	}

	for (int i = 0; i < ARRAY_SIZE(sum); i++) {
		struct affine_demand *booked = &pool->charged[i].demand;

		if (sum[i].busy != booked->busy || sum[i].load != booked->load) {
			seq_printf(m, "node %d: charges of %lu/%lu, %lu/%lu on record\n", node,
				   sum[i].busy, sum[i].load, booked->busy, booked->load);
			bad++;
		}
	}

	return bad;
}

/* Homes and charges change with interrupts off, so none is half changed here. */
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
		if (!affine_home_matches_policy(p)) {
			seq_printf(m, "pid %d: policy %u, home %d\n", p->pid, p->policy,
				   affine_home(p));
			bad++;
		}
	}

	seq_printf(m, "mismatches %u\n", bad);
	return 0;
}

/* A task that got its home as it exited is on record until it is freed, so read twice. */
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
