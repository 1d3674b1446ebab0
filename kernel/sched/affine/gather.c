// SPDX-License-Identifier: GPL-2.0
/*
 * Talkers gather: a small task that wakes or is woken often drifts to its partners' home.
 *
 * Placement spreads the members of a group before anything shows that they are one.
 * Each then counts its partners' homes, and adopts the most frequent while that pool
 * stays within the threshold. It need not have a majority, which a group that is
 * spread evenly would never reach.
 */
#include <linux/random.h>

#include "internal.h"

/* Wakeups are halved every AFFINE_WORK_NS, so this is 250 wakeups for a second of run time. */
#define AFFINE_TALK_QUORUM	8

/* Tasks that start together queue for mmap_lock or a zone's lock, and have nothing to say. */
static bool affine_waited_in_kernel(struct task_struct *p)
{
	lockdep_assert_held(&p->pi_lock);

#ifdef CONFIG_PREEMPT_RT
	if (p->pi_blocked_on)
		return true;
#endif
	return p->sched_contributes_to_load;
}

/* Current is waking @p, which is off the CPU. This writes to these two tasks alone. */
void affine_note_wakeup(struct task_struct *p)
{
	struct sched_affine_entity *waker = in_task() ? affine_of(current) : NULL;

	if (!waker || affine_waited_in_kernel(p))
		return;

	affine_tally_add(&p->affine->partners, current->pid, READ_ONCE(waker->home));
	affine_tally_add(&waker->partners, p->pid, p->affine->home);

	/* Releasing a barrier wakes many tasks, each of them seldom, and is no conversation. */
	if (++p->affine->partners.wakeups >= AFFINE_TALK_QUORUM)
		waker->partners.wakeups++;
}

bool affine_is_talker(struct task_struct *p)
{
	return p->affine->partners.wakeups >= AFFINE_TALK_QUORUM;
}

/* Is current small enough to leave its memory behind, and free to go alone? */
static bool affine_travels_light(struct task_struct *p)
{
	if (READ_ONCE(p->affine->why) == AFFINE_WHY_NAMED ||
	    (affine_nr_threads(p) > 1 && affine_moves_whole(p)))
		return false;

	return get_mm_counter(p->mm, MM_ANONPAGES) < AFFINE_SMALL_PAGES * affine_nr_threads(p);
}

/* The partners' home that draws current most; @home if none draws it more than that. */
static int affine_strongest(struct task_struct *p, int home)
{
	const struct affine_tally *tally = &p->affine->partners;
	struct affine_demand unit = affine_charged(p);
	struct affine_view view;
	int best = home;
	u64 most = 0;

	for (int slot = 0; slot < AFFINE_TALLY_SLOTS; slot++) {
		int node = tally->node[slot];
		u64 pull;

		if (!tally->votes[slot] || node == NUMA_NO_NODE || (most && node == best))
			continue;

		affine_pool_view(p, node, &view);
		if (node == home)
			affine_demand_sub(&view.demand, &unit);

		pull = affine_pull_of(&view, &unit, affine_tally_votes(tally, node));
		if (pull > most || (pull == most && node == home)) {
			most = pull;
			best = node;
		}
	}

	return best;
}

static void affine_join_partners(struct task_struct *p, int home)
{
	struct affine_demand unit = affine_charged(p);
	struct affine_view src, dst;
	int node;

	/* Two partners that always moved together would only change places. */
	if (!get_random_u32_below(4))
		return;

	node = affine_strongest(p, home);
	if (node == home || !affine_eligible(p, node))
		return;

	affine_pool_view(p, home, &src);
	affine_pool_view(p, node, &dst);

	if (affine_should_gather(&src, &dst, &unit, affine_tunable(imbalance_pct)))
		affine_rehome(p, home, node, AFFINE_WHY_TALK, &dst);
}

void affine_gather(struct task_struct *p)
{
	int home = affine_home(p);

	if (affine_is_talker(p) && home != NUMA_NO_NODE && affine_tunable(attract) &&
	    affine_travels_light(p))
		affine_join_partners(p, home);

	affine_tally_fade(&p->affine->partners);
}

/* Is @p a talker in the same cgroup that has no better claim to the CPU than current? */
static bool affine_is_peer(struct task_struct *p)
{
	return sched_affine_steers(p) && affine_of(p) && affine_is_talker(p) &&
	       task_cfs_rq(p) == task_cfs_rq(current) && p->se.slice >= current->se.slice &&
	       p->se.load.weight < 2 * current->se.load.weight;
}

/*
 * Talkers that have gathered share CPUs, where the reader would preempt the writer for
 * every message. So take a sync wakeup at its word, and let the writer finish its slice.
 */
void wakeup_preempt_affine(struct rq *rq, struct task_struct *p, int wake_flags)
{
	if ((wake_flags & WF_SYNC) && in_task() && task_current_donor(rq, current) &&
	    affine_of(current) && affine_is_talker(current) && affine_tunable(attract) &&
	    affine_is_peer(p))
		return;

	wakeup_preempt_fair(rq, p, wake_flags);
}
