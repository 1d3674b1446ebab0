/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _KERNEL_SCHED_AFFINE_MEMORY_H
#define _KERNEL_SCHED_AFFINE_MEMORY_H

#include "sample.h"

/* A walk over tasks is put off by one survey interval for each this many. */
#define AFFINE_SURVEY_TASKS	256

/* See memory.c. */
enum affine_mem_state {
	AFFINE_MEM_SETTLED,
	AFFINE_MEM_PENDING,
	AFFINE_MEM_MIGRATING,
	AFFINE_MEM_STRANDED,
};

/* The bits of sched_affine_mm::flags. */
enum {
	AFFINE_MM_LOCKED,	/* without it, the other fields are hints */
	AFFINE_MM_QUEUED,	/* whoever sets it owns sched_affine_mm::request */
};

/* A process's state in the class. Allocated on first need, and freed with the mm. */
struct sched_affine_mm {
	unsigned long		flags;
	struct mm_struct	*mm;
	unsigned long		next_survey;	/* jiffies when its threads are next looked at */
	int			nr_threads;	/* how many there were then */
	int			home;		/* of all its threads, or NUMA_NO_NODE */
	long			runnable;	/* the demand of all its threads */
	u64			runtime;	/* and their run time */
	bool			bound;		/* a thread has a memory policy */
	struct affine_rent	unite;		/* for bringing its threads to one home */
	struct affine_rent	gather;		/* for bringing its sharers to one home */
	unsigned int		gather_skips;	/* the surveys for which that is paid */
	enum affine_mem_state	state;
	int			target;		/* where its pages belong, or NUMA_NO_NODE */
	u64			paid;		/* the rent for migrating them there, in ns */
	unsigned int		failures;	/* migrations in a row in which most pages failed */
	unsigned long		next_prepaid;	/* jiffies until which a new home pays in full */
	unsigned long		next_sample;	/* jiffies when its next step is due */
	pid_t			watcher;	/* the thread whose watch goes on; see copy.c */
	struct {
		struct rb_node		node;
		struct task_struct	*task;	/* pays for the copy */
		uid_t			user;
	} request;
	struct affine_sample	sample;
	struct affine_sample_node nodes[];
};

struct sched_affine_mm *affine_mm_trylock(struct task_struct *p, struct mm_struct *mm);
void affine_mm_unlock(struct sched_affine_mm *am);
u64 affine_survey(struct task_struct *p, struct sched_affine_mm *am);
void affine_memory_united(struct task_struct *p, struct sched_affine_mm *am, int home);
bool affine_memory_work(struct task_struct *p, struct sched_affine_mm *am, u64 ran);
int affine_migrate_batch(struct task_struct *p, struct sched_affine_mm *am);
void affine_set_footprint(struct task_struct *p, unsigned long pages);

static inline bool affine_mm_sampled(struct mm_struct *mm)
{
	struct sched_affine_mm *am = READ_ONCE(mm->affine);

	return am && READ_ONCE(am->sample.valid);
}

bool affine_may_migrate(struct task_struct *p);
unsigned long affine_mm_pages(struct mm_struct *mm);
void affine_memory_view(struct task_struct *p, int node, struct affine_view *view);
u64 affine_price(unsigned long pages);

extern unsigned long affine_page_ns;

#endif /* _KERNEL_SCHED_AFFINE_MEMORY_H */
