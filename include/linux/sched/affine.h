/* SPDX-License-Identifier: GPL-2.0 */
/*
 * SCHED_AFFINE: the hooks for code outside of the scheduler.
 */
#ifndef _LINUX_SCHED_AFFINE_H
#define _LINUX_SCHED_AFFINE_H

#include <linux/jump_label.h>
#include <linux/mm_types.h>
#include <linux/percpu.h>
#include <linux/sched.h>

struct pid_namespace;
struct seq_file;

#ifdef CONFIG_SCHED_CLASS_AFFINE

/* On once the policy has been used on a NUMA machine, unless switched off. */
DECLARE_STATIC_KEY_FALSE(sched_affine_key);

/* The policy that decides the class of @p, if it has or is given @policy. */
static inline int sched_affine_policy(struct task_struct *p, int policy)
{
	if (READ_ONCE(p->affine_adopted) && (policy == SCHED_NORMAL || policy == SCHED_BATCH))
		return SCHED_AFFINE;

	return policy;
}

/* Does @p belong to the class? A boost or sched_ext may run it in another for the moment. */
static inline bool sched_affine_member(struct task_struct *p)
{
	return sched_affine_policy(p, READ_ONCE(p->policy)) == SCHED_AFFINE;
}

static inline bool sched_affine_active(struct task_struct *p)
{
	return static_branch_unlikely(&sched_affine_key) && sched_affine_member(p);
}

DECLARE_PER_CPU(bool, sched_affine_in_task_softirq);

/* Mark softirqs that the current task runs itself, as opposed to an interrupt's. */
static inline void sched_affine_task_softirq(bool running)
{
	if (static_branch_unlikely(&sched_affine_key))
		__this_cpu_write(sched_affine_in_task_softirq, running);
}

void sched_affine_exit(struct task_struct *p);
void sched_affine_free(struct task_struct *p);

int proc_pid_sched_affine(struct seq_file *m, struct pid_namespace *ns, struct pid *pid,
			  struct task_struct *p);

int __sched_affine_alloc_node(struct task_struct *p, int local);

/* The node that @p allocates from, on node @local, if it has no memory policy. */
static inline int sched_affine_alloc_node(struct task_struct *p, int local)
{
	return sched_affine_active(p) ? __sched_affine_alloc_node(p, local) : local;
}

int __sched_affine_remote_home(void);

/* The home of current if it is away from there, and should pull no pages here. */
static inline int sched_affine_remote_home(void)
{
	return sched_affine_active(current) ? __sched_affine_remote_home() : NUMA_NO_NODE;
}

/* This is right for an exec. A fork has yet to choose the pid. */
static inline void sched_affine_mm_init(struct mm_struct *mm)
{
	mm->affine = NULL;
	mm->affine_tgid = current->tgid;
}

void sched_affine_mm_free(struct mm_struct *mm);

bool __sched_affine_places_pages(struct vm_area_struct *vma);

/* Does the class keep @vma and its tasks together, without hinting faults? */
static inline bool sched_affine_places_pages(struct vm_area_struct *vma)
{
	return sched_affine_active(current) && __sched_affine_places_pages(vma);
}

bool __sched_affine_skips_scan(struct vm_area_struct *vma);

/* Is that so, and has a scan of @vma nothing to promote from a slower tier either? */
static inline bool sched_affine_skips_scan(struct vm_area_struct *vma)
{
	return sched_affine_active(current) && __sched_affine_skips_scan(vma);
}

#else /* !CONFIG_SCHED_CLASS_AFFINE: */

static inline int sched_affine_policy(struct task_struct *p, int policy) { return policy; }
static inline bool sched_affine_member(struct task_struct *p) { return false; }
static inline void sched_affine_task_softirq(bool running) { }
static inline void sched_affine_exit(struct task_struct *p) { }
static inline void sched_affine_free(struct task_struct *p) { }
static inline int sched_affine_alloc_node(struct task_struct *p, int local) { return local; }
static inline int sched_affine_remote_home(void) { return NUMA_NO_NODE; }
static inline void sched_affine_mm_init(struct mm_struct *mm) { }
static inline void sched_affine_mm_free(struct mm_struct *mm) { }
static inline bool sched_affine_places_pages(struct vm_area_struct *vma) { return false; }
static inline bool sched_affine_skips_scan(struct vm_area_struct *vma) { return false; }

#endif /* !CONFIG_SCHED_CLASS_AFFINE */

#endif /* _LINUX_SCHED_AFFINE_H */
