/* SPDX-License-Identifier: GPL-2.0 */
/*
 * SCHED_AFFINE: the hooks for the scheduler core and the fair class.
 */
#ifndef _KERNEL_SCHED_AFFINE_H
#define _KERNEL_SCHED_AFFINE_H

#include <linux/sched/affine.h>
#include <uapi/linux/sched/types.h>

/* What the class says when fair's load balancer wants to move a waiting task. */
enum affine_pull {
	AFFINE_PULL_ANY,	/* no opinion */
	AFFINE_PULL_COLD,	/* move it unless it is cache-hot, whatever else prefers its node */
	AFFINE_PULL_HOT,	/* move it only if nothing else helps */
	AFFINE_PULL_SKIP,	/* leave it, and try other tasks */
	AFFINE_PULL_REFUSE,	/* leave it, and do not count it in nr_balance_failed */
};

#ifdef CONFIG_SCHED_CACHE
/* The pages that a process uses. One in the affine class takes no hinting faults to show it. */
static inline unsigned long sched_cache_footprint(struct sched_cache_group *grp)
{
	return max(READ_ONCE(grp->footprint), READ_ONCE(grp->resident));
}
#endif

#ifdef CONFIG_SCHED_CLASS_AFFINE

/*
 * Does the class choose the CPUs of @p? The policy is not enough: priority
 * inheritance and sched_ext change the class and keep the policy.
 */
static inline bool sched_affine_steers(struct task_struct *p)
{
	return sched_affine_active(p) && is_affine_class(READ_ONCE(p->sched_class));
}

int sched_affine_prepare(struct task_struct *p, const struct sched_attr *attr, int policy,
			 int *home);
void sched_affine_setattr(struct task_struct *p, const struct sched_attr *attr, int home);
void sched_affine_finish(struct task_struct *p, const struct sched_attr *attr);
void sched_affine_getattr(struct task_struct *p, struct sched_attr *attr);
void sched_affine_update_spans(void);
int sched_affine_fork(struct task_struct *p, u64 clone_flags);
void sched_affine_post_fork(struct task_struct *p);
void __sched_affine_wake_new(struct task_struct *p);
void __sched_affine_migrate(struct task_struct *p, int new_cpu);

static inline void sched_affine_wake_new(struct task_struct *p)
{
	if (sched_affine_member(p))
		__sched_affine_wake_new(p);
}

static inline void sched_affine_migrate(struct task_struct *p, int new_cpu)
{
	if (sched_affine_member(p))
		__sched_affine_migrate(p, new_cpu);
}

extern bool sched_affine_all;

static inline bool sched_affine_adopts(struct task_struct *p)
{
	return READ_ONCE(sched_affine_all) && !(READ_ONCE(p->flags) & PF_KTHREAD);
}

int sched_affine_update_task(struct task_struct *p);

/* kernel.sched_affine_all may have changed during the fork of @p, before it had a pid. */
static inline void sched_affine_recheck(struct task_struct *p)
{
	if (unlikely(READ_ONCE(p->affine_adopted) != sched_affine_adopts(p)))
		sched_affine_update_task(p);
}

void sched_affine_exec(struct task_struct *p);

enum affine_pull __sched_affine_can_pull(struct task_struct *p, struct rq *src, struct rq *dst);
bool __sched_affine_holds(struct task_struct *p, int cpu);
bool __sched_affine_allows_llc(struct task_struct *p, int cpu);

static inline enum affine_pull
sched_affine_can_pull(struct task_struct *p, struct rq *src, struct rq *dst)
{
	return sched_affine_steers(p) ? __sched_affine_can_pull(p, src, dst) : AFFINE_PULL_ANY;
}

/* Would an active balance from @rq to @cpu take a lone task away from its home? */
static inline bool sched_affine_holds(struct rq *rq, int cpu)
{
	struct task_struct *p = rcu_dereference_all(rq->curr);

	return sched_affine_steers(p) && rq->cfs.h_nr_runnable == 1 &&
	       __sched_affine_holds(p, cpu);
}

/* May cache-aware balancing draw @p to the LLC of @cpu? */
static inline bool sched_affine_allows_llc(struct task_struct *p, int cpu)
{
	return !sched_affine_steers(p) || __sched_affine_allows_llc(p, cpu);
}

#else /* !CONFIG_SCHED_CLASS_AFFINE: */

static inline int sched_affine_prepare(struct task_struct *p, const struct sched_attr *attr,
				       int policy, int *home)
{
	return attr->sched_flags & SCHED_FLAG_HOME_NODE ? -EINVAL : 0;
}

static inline void
sched_affine_setattr(struct task_struct *p, const struct sched_attr *attr, int home) { }
static inline void sched_affine_finish(struct task_struct *p, const struct sched_attr *attr) { }
static inline void sched_affine_getattr(struct task_struct *p, struct sched_attr *attr) { }
static inline void sched_affine_update_spans(void) { }
static inline int sched_affine_fork(struct task_struct *p, u64 clone_flags) { return 0; }
static inline void sched_affine_post_fork(struct task_struct *p) { }
static inline void sched_affine_recheck(struct task_struct *p) { }
static inline void sched_affine_wake_new(struct task_struct *p) { }
static inline void sched_affine_migrate(struct task_struct *p, int new_cpu) { }
static inline bool sched_affine_steers(struct task_struct *p) { return false; }
static inline void sched_affine_exec(struct task_struct *p) { }
static inline bool sched_affine_holds(struct rq *rq, int cpu) { return false; }
static inline bool sched_affine_allows_llc(struct task_struct *p, int cpu) { return true; }

static inline enum affine_pull
sched_affine_can_pull(struct task_struct *p, struct rq *src, struct rq *dst)
{
	return AFFINE_PULL_ANY;
}

#endif /* !CONFIG_SCHED_CLASS_AFFINE */

#endif /* _KERNEL_SCHED_AFFINE_H */
