// SPDX-License-Identifier: GPL-2.0
/*
 * Sharers: the other processes that map the same memory as a task.
 *
 * They are found through the reverse map each time that they are needed, so mmap(),
 * fork() and exit() keep no list. They decide two things. Processes that map one
 * writable segment belong in one group while they fit a node. And a page that others
 * can map is migrated only if they are all the same user's and in the group.
 */
#include <linux/cred.h>
#include <linux/mempolicy.h>
#include <linux/residency.h>

#include "pool.h"
#include "share.h"

/* A VMA and a thread for each member of the largest group. */
#define AFFINE_MAX_VISITS	(2 * AFFINE_MAX_MEMBERS)

struct affine_sharer_walk {
	struct task_struct	*task;
	affine_sharer_t		fn;
	void			*data;
	struct mm_struct	*mm;
	unsigned int		visits;
	bool			bound;		/* a VMA has a memory policy */
	bool			unknown;
};

/* Is @vma shared memory through which processes can pass data? */
bool affine_is_segment(struct vm_area_struct *vma)
{
	return (vma->vm_flags & (VM_SHARED | VM_WRITE)) == (VM_SHARED | VM_WRITE) &&
	       vma->vm_file && vma_pages(vma) >= AFFINE_SEGMENT_PAGES;
}

/* Does the new process @p map a segment of which its parent, current, has used much? */
bool affine_inherits_segment(struct task_struct *p)
{
	VMA_ITERATOR(vmi, p->mm, 0);
	struct vm_area_struct *vma;

	if (get_mm_counter(current->mm, MM_SHMEMPAGES) < AFFINE_CACHE_PAGES)
		return false;

	guard(mmap_read_lock)(p->mm);

	for_each_vma(vmi, vma) {
		if (affine_is_segment(vma))
			return true;
	}

	return false;
}

static bool affine_visit_mapper(struct vm_area_struct *vma, void *data)
{
	struct affine_sharer_walk *walk = data;
	struct mm_struct *mm = vma->vm_mm;
	struct task_struct *leader, *t;
	bool found = false;

	if (++walk->visits > AFFINE_MAX_VISITS)
		return false;

	/* Without users, its process has exited and it is about to be unmapped. */
	if (mm == walk->mm || !atomic_read(&mm->mm_users))
		return true;

	/* The policy is only tested for, which needs no lock. */
	walk->bound |= data_race(!!vma_policy(vma)) || mm_flags_test(MMF_MULTIPROCESS, mm);

	guard(rcu)();

	leader = find_task_by_pid_ns(READ_ONCE(mm->affine_tgid), &init_pid_ns);
	if (leader) {
		for_each_thread(leader, t) {
			if (READ_ONCE(t->mm) != mm)
				continue;

			found = true;
			if (++walk->visits > AFFINE_MAX_VISITS || !walk->fn(t, walk->data))
				return false;
		}
	}

	/* It is in the middle of a fork or an exit. */
	walk->unknown |= !found;
	return true;
}

static bool affine_walk_sharers(struct vm_area_struct *vma, bool anon,
				struct affine_sharer_walk *walk)
{
	struct task_struct *t;

	walk->mm = vma->vm_mm;

	scoped_guard(rcu) {
		if (!pid_alive(walk->task))
			return false;

		for_each_thread(walk->task, t) {
			if (READ_ONCE(t->mm) == vma->vm_mm &&
			    (++walk->visits > AFFINE_MAX_VISITS || !walk->fn(t, walk->data)))
				return false;
		}
	}

	return residency_visit_mappers(vma, anon, affine_visit_mapper, walk);
}

/* Call @fn for the threads of @p, and then for those of the other processes that map @vma. */
void affine_visit_sharers(struct task_struct *p, struct vm_area_struct *vma, bool anon,
			  affine_sharer_t fn, void *data)
{
	struct affine_sharer_walk walk = { .task = p, .fn = fn, .data = data };

	affine_walk_sharers(vma, anon, &walk);
}

/* May @p decide where the memory of @t is? Needs RCU. */
bool affine_same_owner(struct task_struct *p, struct task_struct *t)
{
	const struct cred *ours = __task_cred(p), *theirs = __task_cred(t);

	return uid_eq(ours->uid, theirs->uid) && gid_eq(ours->gid, theirs->gid) &&
	       uid_eq(ours->euid, theirs->euid) && gid_eq(ours->egid, theirs->egid) &&
	       uid_eq(ours->suid, theirs->suid) && gid_eq(ours->sgid, theirs->sgid) &&
	       ours->user_ns == theirs->user_ns &&
	       cap_issubset(theirs->cap_permitted, ours->cap_permitted) &&
	       affine_of(t) && !READ_ONCE(t->mempolicy);
}

/* The demand of @t, and of the partners that would come along. They are taken to do as much. */
static long affine_sharer_demand(struct task_struct *t, unsigned int cookie)
{
	struct sched_affine_entity *ae = affine_of(t);
	long runnable;

	if (!ae)
		return affine_runnable(t) ? READ_ONCE(t->se.avg.runnable_avg) : 0;

	/* A process can have many VMAs in a segment. */
	runnable = affine_task_demand(t).runnable;
	if (!runnable || READ_ONCE(ae->seen) == cookie)
		return 0;

	WRITE_ONCE(ae->seen, cookie);
	return affine_has_partners(t) ? min(2 * runnable, AFFINE_ONE) : runnable;
}

static bool affine_add_sharer(struct task_struct *t, void *data)
{
	struct affine_sharers *s = data;
	struct sched_affine_entity *own = affine_of(s->task), *ae = affine_of(t);

	s->runnable += affine_sharer_demand(t, s->cookie);
	if (same_thread_group(t, s->task))
		return true;

	s->nr++;
	if (!own || !ae || !affine_same_owner(s->task, t) ||
	    affine_memory_node(t, max(affine_home(t), 0)) !=
	    affine_memory_node(s->task, max(affine_home(t), 0))) {
		s->foreign = true;
		s->fixed = false;
	} else {
		struct affine_group *g = rcu_dereference(own->group);

		s->apart |= !g || rcu_access_pointer(ae->group) != g;
		s->fixed &= READ_ONCE(ae->fixed) && READ_ONCE(ae->home) == READ_ONCE(own->home);
	}

	return affine_sharers_fit(s);
}

/**
 * affine_find_sharers - Look at the processes that can map the pages of a VMA
 * @p: a task, which need not be in the class
 * @vma: one of its VMAs, with mmap_lock held
 * @anon: its anonymous pages are meant, and not those of its file
 * @s: the result. Beyond the demand that fits a node, the rest is unknown.
 */
void affine_find_sharers(struct task_struct *p, struct vm_area_struct *vma, bool anon,
			 struct affine_sharers *s)
{
	struct affine_sharer_walk walk = { .task = p, .fn = affine_add_sharer, .data = s };
	int home = affine_home(p);
	struct affine_view view;
	bool complete;

	affine_pool_view(p, home == NUMA_NO_NODE ? task_node(p) : home, &view);
	*s = (struct affine_sharers){
		.task	= p,
		.cookie	= get_random_u32(),
		.cores	= view.cores,
		.fixed	= home != NUMA_NO_NODE && READ_ONCE(p->affine->fixed),
	};

	complete = affine_walk_sharers(vma, anon, &walk);
	s->visits = walk.visits;
	s->foreign |= walk.bound;
	s->unknown = walk.unknown || !complete;
}

/* Bring the sharer @t into @g, unless it has to stay where it is. Returns whether it is there. */
bool affine_join_sharer(struct task_struct *t, struct affine_group *g)
{
	struct sched_affine_entity *ae = t->affine;
	int from = affine_home(t), to = READ_ONCE(g->home);

	if (from == NUMA_NO_NODE)
		return false;

	if (rcu_access_pointer(ae->group) != g) {
		if (from != to && (READ_ONCE(ae->named) || !affine_can_run_on(t, to) ||
				   (!affine_may_allocate(t, to) && node_state(to, N_MEMORY))))
			return false;

		if (READ_ONCE(ae->fixed) ? from != to : !!rcu_access_pointer(ae->declared))
			return false;

		if (!affine_group_join(t, g, from, AFFINE_WHY_MEMORY))
			return false;

		affine_pool_transfer(from, to, affine_task_demand(t), NULL);
		WRITE_ONCE(ae->with_threads, affine_nr_threads(t) > 1);
	}

	WRITE_ONCE(ae->with_sharers, true);
	return true;
}
