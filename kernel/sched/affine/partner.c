// SPDX-License-Identifier: GPL-2.0
/*
 * Wakeup partners: the tasks that a task wakes, or is woken by.
 *
 * Each task has a few slots, indexed by the partner's pid, that count wakeups. The
 * counts halve with each AFFINE_FADE_NS of its own run time. A task with more partners
 * than slots keeps a sample of them.
 *
 * Beyond a few wakeups, only the partners' shares of the count matter. The rate does
 * not: a busy server seldom sleeps, and exchanges no less data for that.
 */
#include "partner.h"

#define AFFINE_FADE_NS		(4 * AFFINE_PASS_NS)

/*
 * What a wakeup adds. Pipes and sockets, whose wakeups are synchronous, pass data with
 * each. A futex may be no more than a barrier.
 */
#define AFFINE_WAKEUP_SYNC	16
#define AFFINE_WAKEUP_OTHER	1

/* From this count on, all of a task's run time is taken to depend on its partners. */
#define AFFINE_WAKEUPS_FULL	(2 * AFFINE_WAKEUP_SYNC)

/* If the key went off during a task's softirq, this stays set until the end of the next. */
DEFINE_PER_CPU(bool, sched_affine_in_task_softirq);

/* Returns whether @pid was a partner already. */
static __always_inline bool
affine_count_wakeup(struct sched_affine_entity *ae, pid_t pid, int weight)
{
	struct affine_partner *slot = &ae->partners[(unsigned int)pid % ARRAY_SIZE(ae->partners)];

	if (likely(slot->pid == pid)) {
		if (likely(slot->wakeups < U16_MAX))
			slot->wakeups += weight;
		return true;
	}

	*slot = (struct affine_partner){ pid, weight };
	WRITE_ONCE(ae->new_partner, true);
	return false;
}

/*
 * Is current the cause of what the CPU is doing? Loopback sockets wake their reader
 * from a softirq that runs in the writer's system call. On PREEMPT_RT, no softirq runs
 * on the way out of an interrupt.
 */
static bool affine_current_is_waker(void)
{
	return in_task() || (!in_hardirq() && (IS_ENABLED(CONFIG_PREEMPT_RT) ||
					       __this_cpu_read(sched_affine_in_task_softirq)));
}

/* An uninterruptible sleep, or a wait for an rtmutex, is taken to pass no data. */
static bool affine_waited_for_lock(struct task_struct *p)
{
	lockdep_assert_held(&p->pi_lock);

#ifdef CONFIG_PREEMPT_RT
	if (p->pi_blocked_on)
		return true;
#endif
	return p->sched_contributes_to_load;
}

/* Count a wakeup of @p, which is off the CPU. Returns whether current is a known partner. */
bool affine_note_wakeup(struct task_struct *p, int wake_flags)
{
	int weight = wake_flags & WF_SYNC ? AFFINE_WAKEUP_SYNC : AFFINE_WAKEUP_OTHER;
	struct sched_affine_entity *waker = affine_of(current);

	if (!waker || !affine_current_is_waker() || affine_waited_for_lock(p))
		return false;

	/* Leave out timers, and futexes between threads, which have a tie already. */
	if (!(wake_flags & WF_SYNC) && (!in_task() || same_thread_group(p, current)))
		return false;

	affine_count_wakeup(waker, p->pid, weight);
	return affine_count_wakeup(p->affine, current->pid, weight);
}

static unsigned long affine_process_pages(struct task_struct *p)
{
	return READ_ONCE(p->affine->pages) * affine_nr_threads(p);
}

/*
 * Does the partner @t run at the home of @p already, and can its own home follow as cheaply?
 * Then a move of @p would only make both start with cold caches.
 */
static bool affine_has_followed(struct task_struct *t, struct task_struct *p)
{
	return task_node(t) == affine_home(p) && !READ_ONCE(t->affine->fixed) &&
	       !READ_ONCE(t->affine->named) && !READ_ONCE(t->mempolicy) &&
	       affine_process_pages(t) <= max(affine_process_pages(p), AFFINE_CACHE_PAGES);
}

/**
 * affine_update_ties - Find out where the partners of current are, and let them fade
 * @p: current
 * @ran: its run time since the last call
 *
 * Return: a reference to the group of its main partner, if that is another group
 * with the same home and weighs more than its own, or NULL.
 */
struct affine_group *affine_update_ties(struct task_struct *p, u64 ran)
{
	struct sched_affine_entity *ae = p->affine, *main = NULL;
	u64 now = READ_ONCE(p->se.sum_exec_runtime);
	u64 halvings = div_u64(now, AFFINE_FADE_NS) - div_u64(now - min(ran, now), AFFINE_FADE_NS);
	long count[AFFINE_SCAN_TASKS], total = 0, most = 0;
	struct affine_ties ties = { .node = NUMA_NO_NODE };
	int node[AFFINE_SCAN_TASKS], nr = 0;

	WRITE_ONCE(ae->new_partner, false);

	guard(rcu)();

	for (int i = 0; i < ARRAY_SIZE(ae->partners); i++) {
		struct affine_partner *slot = &ae->partners[i];
		struct sched_affine_entity *other;
		long wakeups = slot->wakeups;
		struct task_struct *t;

		slot->wakeups >>= min(halvings, 16);
		if (!wakeups) {
			slot->pid = 0;
			continue;
		}

		t = find_task_by_pid_ns(slot->pid, &init_pid_ns);
		other = t ? affine_of(t) : NULL;
		if (!other)
			continue;

		total += wakeups;
		node[nr] = READ_ONCE(other->home);

		if (rcu_access_pointer(other->group) == rcu_access_pointer(ae->group)) {
			ties.group += wakeups;
		} else if (node[nr] == READ_ONCE(ae->home)) {
			ties.home += wakeups;
			if (wakeups > most) {
				most = wakeups;
				main = other;
			}
		} else if (affine_has_followed(t, p)) {
			ties.home += wakeups;
		} else {
			count[nr] = wakeups;
			for (int j = 0; j < nr; j++)
				wakeups += node[j] == node[nr] ? count[j] : 0;
			if (wakeups > ties.other) {
				ties.other = wakeups;
				ties.node = node[nr];
			}
			nr++;
		}
	}

	if (most <= ties.group || most < AFFINE_WAKEUPS_FULL ||
	    READ_ONCE(main->fixed) != READ_ONCE(ae->fixed))
		main = NULL;

	total = max_t(long, total, AFFINE_WAKEUPS_FULL);
	WRITE_ONCE(ae->ties.group, ties.group * AFFINE_ONE / total);
	WRITE_ONCE(ae->ties.home, ties.home * AFFINE_ONE / total);
	WRITE_ONCE(ae->ties.other, ties.other * AFFINE_ONE / total);
	WRITE_ONCE(ae->ties.node, ties.node);

	return main ? affine_group_get(&main->group) : NULL;
}

/* Has @p, which may be running elsewhere, a partner in @g? Needs RCU. */
bool affine_has_partner_in(struct task_struct *p, struct affine_group *g)
{
	for (int i = 0; i < ARRAY_SIZE(p->affine->partners); i++) {
		/* Any pid that the slot has held will do. */
		struct affine_partner slot = data_race(p->affine->partners[i]);
		struct task_struct *t;

		if (!slot.wakeups)
			continue;

		t = find_task_by_pid_ns(slot.pid, &init_pid_ns);
		if (t && affine_of(t) && rcu_access_pointer(t->affine->group) == g)
			return true;
	}

	return false;
}
