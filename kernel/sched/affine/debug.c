// SPDX-License-Identifier: GPL-2.0
/*
 * <debugfs>/sched_affine_check: compare the pools and groups with the tasks.
 * <debugfs>/sched_affine_mm: what NUMA balancing costs the process that has opened it.
 * <debugfs>/sched_affine_page_ns: the measured time that it takes to migrate a page.
 */
#include <linux/debugfs.h>
#include <linux/mmu_notifier.h>
#include <linux/seq_file.h>
#include <linux/stop_machine.h>

#include "pool.h"
#include "group.h"
#include "memory.h"

/* A task that is being born or is dying may have the policy and no home. */
static bool affine_home_matches_policy(struct task_struct *p)
{
	if (affine_of(p))
		return sched_affine_member(p);

	return !sched_affine_member(p) || READ_ONCE(p->__state) == TASK_NEW ||
	       (p->flags & PF_EXITING);
}

/* Only a task that is being born or is dying may have missed a change of the sysctl. */
static bool affine_class_matches_sysctl(struct task_struct *p)
{
	if (READ_ONCE(p->__state) == TASK_NEW || (p->flags & PF_EXITING))
		return true;

	return p->affine_adopted == sched_affine_adopts(p) &&
	       (!is_fair_class(p->sched_class) ||
		is_affine_class(p->sched_class) == sched_affine_member(p));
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
		if (!affine_home_matches_policy(p) || !affine_group_matches_home(p) ||
		    !affine_class_matches_sysctl(p)) {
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

struct affine_notifier {
	struct mmu_notifier	notifier;
	atomic_long_t		calls;
};

static int affine_notified(struct mmu_notifier *notifier, const struct mmu_notifier_range *range)
{
	if (range->event == MMU_NOTIFY_PROTECTION_VMA)
		atomic_long_inc(&container_of(notifier, struct affine_notifier, notifier)->calls);
	return 0;
}

static const struct mmu_notifier_ops affine_notifier_ops = {
	.invalidate_range_start	= affine_notified,
};

static int affine_mm_show(struct seq_file *m, void *v)
{
	struct affine_notifier *an = m->private;

	seq_printf(m, "notifier_calls %ld\n", atomic_long_read(&an->calls));

#ifdef CONFIG_SCHED_CACHE
	guard(rcu)();

	struct sched_cache_group *grp = rcu_dereference(current->sched_cache_grp);

	seq_printf(m, "footprint_pages %lu\n", grp ? sched_cache_footprint(grp) : 0);
#endif
	return 0;
}

static int affine_mm_open(struct inode *inode, struct file *file)
{
	struct affine_notifier *an __free(kfree) = kzalloc_obj(*an);
	int ret;

	if (!an)
		return -ENOMEM;

	an->notifier.ops = &affine_notifier_ops;
	ret = mmu_notifier_register(&an->notifier, current->mm);
	if (ret)
		return ret;

	ret = single_open(file, affine_mm_show, an);
	if (ret)
		mmu_notifier_unregister(&an->notifier, current->mm);
	else
		retain_and_null_ptr(an);

	return ret;
}

static int affine_mm_release(struct inode *inode, struct file *file)
{
	struct affine_notifier *an = ((struct seq_file *)file->private_data)->private;

	mmu_notifier_unregister(&an->notifier, an->notifier.mm);
	kfree(an);
	return single_release(inode, file);
}

static const struct file_operations affine_mm_fops = {
	.open		= affine_mm_open,
	.read		= seq_read,
	.llseek		= seq_lseek,
	.release	= affine_mm_release,
};

static int affine_page_ns_get(void *data, u64 *ns)
{
	*ns = READ_ONCE(affine_page_ns);
	return 0;
}

static int affine_page_ns_set(void *data, u64 ns)
{
	if (ns > NSEC_PER_SEC)
		return -EINVAL;

	WRITE_ONCE(affine_page_ns, ns);
	return 0;
}
DEFINE_DEBUGFS_ATTRIBUTE(affine_page_ns_fops, affine_page_ns_get, affine_page_ns_set, "%llu\n");

static int __init affine_debug_init(void)
{
	debugfs_create_file("sched_affine_page_ns", 0600, NULL, NULL, &affine_page_ns_fops);
	debugfs_create_file("sched_affine_mm", 0400, NULL, NULL, &affine_mm_fops);
	debugfs_create_file("sched_affine_check", 0400, NULL, NULL, &affine_check_fops);
	return 0;
}
late_initcall(affine_debug_init);
