/* SPDX-License-Identifier: GPL-2.0 */
/*
 * SCHED_AFFINE: what the files of the class share.
 *
 * Lock order: p->pi_lock, rq->lock, affine_pool::lock. No two pools are locked
 * at once, and no wakeup locks one.
 */
#ifndef _KERNEL_SCHED_AFFINE_INTERNAL_H
#define _KERNEL_SCHED_AFFINE_INTERNAL_H

#include <linux/mm.h>
#include <linux/residency.h>
#include <linux/sched/clock.h>
#include <linux/sched/isolation.h>
#include <linux/sched/signal.h>

#include "../sched.h"
#include "../fair.h"
#include "decide.h"

/* Why a task has its home. */
enum affine_why {
	AFFINE_WHY_RUNNING,
	AFFINE_WHY_NAMED,
	AFFINE_WHY_INHERITED,
	AFFINE_WHY_SCRIPT,
	AFFINE_WHY_FORK,
	AFFINE_WHY_THREAD,
	AFFINE_WHY_EXEC,
	AFFINE_WHY_AFFINITY,
	AFFINE_WHY_MEMPOLICY,
	AFFINE_WHY_BALANCE,
	AFFINE_WHY_PROCESS,
	AFFINE_WHY_MEMORY,
	AFFINE_WHY_TALK,
};

/* Why a task changes from one node's CPUs to another's. */
enum affine_move {
	AFFINE_MOVE_NONE,
	AFFINE_MOVE_WAKEUP,
	AFFINE_MOVE_EXEC,
	AFFINE_MOVE_AFFINITY,
	AFFINE_MOVE_LOAD,
	AFFINE_MOVE_ROOM,
	AFFINE_MOVE_SWAP,
	AFFINE_MOVE_TURN,
};

extern const char * const affine_why_names[];

/* Values of kernel.sched_affine_placement; each includes those before it. */
enum affine_placement {
	AFFINE_PLACE_NEVER,
	AFFINE_PLACE_EXEC,
	AFFINE_PLACE_FORK,
	AFFINE_PLACE_THREAD,
};

/* kernel.sched_affine_*; see Documentation/admin-guide/sysctl/kernel.rst. */
struct affine_tunables {
	unsigned int		enabled;
	unsigned int		placement;
	unsigned int		imbalance_pct;
	unsigned int		attract;
	unsigned int		steal_delay_ms;
	unsigned int		alloc_home;
	unsigned int		balance_interval_ms;
	unsigned int		follow_memory;
	unsigned int		migrate_rate_mb_per_s;
	unsigned int		rotate_lag_ms;
};

extern struct affine_tunables affine_tunables;

#define affine_tunable(name)	READ_ONCE(affine_tunables.name)

/* How much run time passes between two calls of a task's work. */
#define AFFINE_WORK_NS		(16 * NSEC_PER_MSEC)

/* How many tasks of a runqueue are looked at, and stand for all of them. */
#define AFFINE_RQ_TASKS		8

/* A process with less anonymous memory than this is not worth following. */
#define AFFINE_SMALL_PAGES	(SZ_2M >> PAGE_SHIFT)

/* The length of a generation of charges, in jiffies: 128 to 213 ms. */
#define AFFINE_GEN_JIFFIES	roundup_pow_of_two(HZ / 8)

/* A task's demand, as its home pool has it on record during @gen and the next. */
struct affine_charge {
	struct affine_demand	demand;
	unsigned long		gen;
};

/* For how many passes in a row a task or process has had a reason to move. */
struct affine_pressure {
	unsigned long		last_pass;
	unsigned int		passes;
};

/* What the pool balancer would move, and how many more passes that takes than usual. */
struct affine_unit {
	struct affine_demand	demand;
	unsigned long		pages;
	unsigned int		reluctance;
};

/**
 * struct sched_affine_entity - A task's state in the class
 * @home: its home, or NUMA_NO_NODE under another policy or after exit
 * @why: why that is its home
 * @fixed: the kernel must not change @home
 * @charge: what @home's pool has on record for it
 * @home_changes: how often its home changed after the first
 * @placed: jiffies when it was last placed
 * @work: runs on the way to user space, to do what the tick must not
 * @next_work: the sum_exec_runtime at which @work is due
 * @arrived: the sum_exec_runtime at which it came to this node
 * @move: why the class is moving it just now, for the statistics only
 * @wanted_since: jiffies when a remote CPU first asked for it in vain
 * @wanted_mark: its count of sleeps, plus @arrived, at that time
 * @pressure: the pool balancer's hysteresis
 * @pages_moved: pages that it has pulled home
 * @lag: see affine_lag_update()
 * @tick_clock: rq clock at its last tick
 * @tick_runtime: sum_exec_runtime at its last tick
 * @tick_breaks: see affine_breaks(); at its last tick
 * @partners: the homes of the tasks that it has woken or been woken by
 * @accounted: the sum_exec_runtime up to which @away and @runtime are filled in
 * @away: run time on other nodes than its home at the time, in ns
 * @runtime: run time on each node, in ns
 *
 * Allocated when the task first gets the policy, and freed with the task.
 *
 * Changed under task_rq_lock(): @home, @why, @fixed, @home_changes, @placed.
 * Under its rq->lock: @charge, @wanted_*, @lag, @tick_*.
 * Under the lock that set_task_cpu() needs: @next_work, @arrived, @accounted, @away,
 * @runtime.
 * By the task itself: @pressure, @pages_moved.
 * By the task, or by its waker while it is off the CPU: @partners.
 * By whoever is about to move it, without a lock: @move.
 * Whoever reads a field without its lock uses it as a hint.
 */
struct sched_affine_entity {
	int			home;
	enum affine_why		why;
	bool			fixed;
	struct affine_charge	charge;
	unsigned long		home_changes;
	unsigned long		placed;
	struct callback_head	work;
	u64			next_work;
	u64			arrived;
	enum affine_move	move;
	unsigned long		wanted_since;
	unsigned long		wanted_mark;
	struct affine_pressure	pressure;
	unsigned long		pages_moved;
	long			lag;
	u64			tick_clock;
	u64			tick_runtime;
	u64			tick_breaks;
	struct affine_tally	partners;
	u64			accounted;
	u64			away;
	u64			runtime[];
};

/* The kinds of move that /proc/sched_affine counts. */
enum affine_stat {
	AFFINE_STAT_PLACE,
	AFFINE_STAT_BALANCE,
	AFFINE_STAT_MEMORY,
	AFFINE_STAT_TALK,
	AFFINE_STAT_OTHER,
	AFFINE_STAT_BORROW,
	AFFINE_STAT_RETURN,
	AFFINE_STAT_ROTATE,
	AFFINE_NR_STATS,
};

struct affine_stats {
	unsigned long		in[AFFINE_NR_STATS];
	unsigned long		out[AFFINE_NR_STATS];
	unsigned long		pages_in;
};

/**
 * struct affine_pool - The CPUs of one node
 * @stats: event counts, by the CPU that saw the event
 * @lock: protects @charged and @nr_homed
 * @charged: the charges of the last two generations, indexed by parity
 * @nr_homed: live tasks whose home this is
 * @pull_after: the ktime before which no more pages may be pulled here
 * @stamp: jiffies of the last sample; whoever advances it takes the next
 * @sample: the pool's size, its spare memory and the demand that has no charge
 * @nr_running: runnable tasks on its CPUs
 * @nr_guests: runnable tasks on its CPUs whose home is elsewhere
 * @lag: the weighted mean lag of its runnable affine tasks
 * @lag_weight: their weight
 *
 * The sample is read without a lock, and may mix two consecutive ones.
 */
struct affine_pool {
	struct affine_stats __percpu *stats;

	raw_spinlock_t		lock ____cacheline_aligned;
	struct affine_charge	charged[2];
	unsigned int		nr_homed;
	atomic64_t		pull_after;

	unsigned long		stamp ____cacheline_aligned;
	struct affine_view	sample;
	unsigned int		nr_running;
	unsigned int		nr_guests;
	long			lag;
	unsigned long		lag_weight;
};

/**
 * struct sched_affine_mm - A process's state in the class
 * @flags: AFFINE_MM_*; AFFINE_MM_LOCK gives one thread all the other fields
 * @next_survey: jiffies when its threads are next looked at
 * @home: the home that all its threads have, or NUMA_NO_NODE
 * @demand: that of all its threads
 * @whole: it has one home and fits there, so its threads move together or not at all
 * @pinned: it cannot move as one: a thread has a fixed home, none, or a memory policy
 * @bound: a thread has a memory policy
 * @named: a thread's home was named by the user
 * @wide_until: jiffies until which it counts as wider than a node, or 0
 * @pressure: the pool balancer's hysteresis
 * @state: see memory.c
 * @cool_until: jiffies when AFFINE_MEM_COOLING ends
 * @stranded: most of its memory could not follow a named home
 * @retries: how many more passes its pages may get
 * @target: the home for which the pass under way was begun, or NUMA_NO_NODE
 * @stalled: jiffies since which the pass has waited for one home, or 0
 * @cursor: where the page table walk under way has got to
 * @vote: where that walk has found the pages
 * @last_winner: where the walk before found most of them, or NUMA_NO_NODE
 *
 * Allocated on first need, and freed with the mm. Other threads read @home,
 * @whole, @state, @cool_until and @retries as hints.
 */
struct sched_affine_mm {
	unsigned long		flags;
	unsigned long		next_survey;
	int			home;
	struct affine_demand	demand;
	bool			whole;
	bool			pinned;
	bool			bound;
	bool			named;
	unsigned long		wide_until;
	struct affine_pressure	pressure;
	enum affine_mem_state	state;
	unsigned long		cool_until;
	bool			stranded;
	unsigned int		retries;
	int			target;
	unsigned long		stalled;
	unsigned long		cursor;
	struct affine_vote	vote;
	int			last_winner;
};

enum {
	AFFINE_MM_LOCK,
	AFFINE_MM_REHOMED,
};

static inline void affine_mm_assert_locked(struct sched_affine_mm *am)
{
	WARN_ON_ONCE(!test_bit(AFFINE_MM_LOCK, &am->flags));
}

/* The state of @p if it is in the class and has a home. For another task, hold RCU. */
static inline struct sched_affine_entity *affine_of(struct task_struct *p)
{
	struct sched_affine_entity *ae = READ_ONCE(p->affine);

	return ae && READ_ONCE(ae->home) != NUMA_NO_NODE ? ae : NULL;
}

static inline int affine_home(struct task_struct *p)
{
	struct sched_affine_entity *ae = READ_ONCE(p->affine);

	return ae ? READ_ONCE(ae->home) : NUMA_NO_NODE;
}

static inline int affine_nr_threads(struct task_struct *p)
{
	/* Without the siglock this is a hint. */
	return data_race(get_nr_threads(p));
}

/* Do homes count for @p, whichever class runs it for the moment? */
static inline bool affine_applies(struct task_struct *p)
{
	return sched_affine_active(p) && !scx_switched_all();
}

/* The weight of @p on its runqueue, with that of its cgroups factored in. */
static inline unsigned long affine_weight(struct task_struct *p)
{
	return max(scale_load_down(READ_ONCE(p->se.h_load.weight)), 1UL);
}

static inline unsigned long affine_rq_weight(struct rq *rq)
{
	return scale_load_down(READ_ONCE(rq->cfs.load.weight));
}

static inline bool affine_rq_only_fair(struct rq *rq)
{
	return READ_ONCE(rq->nr_running) == READ_ONCE(rq->cfs.h_nr_queued);
}

static inline bool affine_just_arrived(struct task_struct *p)
{
	return READ_ONCE(p->se.sum_exec_runtime) - READ_ONCE(p->affine->arrived) < AFFINE_WORK_NS;
}

/* A CPU of @node at which to start a search, so that searches spread. */
static inline int affine_any_cpu(int node)
{
	guard(preempt)();
	return cpumask_any_distribute(cpumask_of_node(node));
}

/* How many pages a new home of current would need room for. */
static inline unsigned long affine_baggage(struct task_struct *p)
{
	unsigned long pages = get_mm_counter(p->mm, MM_ANONPAGES);

	return pages >= AFFINE_SMALL_PAGES ? pages : 0;
}

static inline long affine_lag(struct task_struct *p)
{
	return READ_ONCE(p->affine->lag);
}

/* The distance from home within which a task takes an idle CPU at once. */
static inline int affine_reach(void)
{
	return affine_tunable(steal_delay_ms) ? LOCAL_DISTANCE + 1 : INT_MAX;
}

/* class.c */
struct sched_affine_entity *affine_entity_alloc(void);

/* home.c */
const struct cpumask *affine_span(struct task_struct *p);
int affine_cpu_on(struct task_struct *p, int node);
bool affine_span_known(struct task_struct *p);
bool affine_eligible(struct task_struct *p, int node);
bool __affine_set_home(struct task_struct *p, int node, enum affine_why why,
		       struct affine_demand demand, const struct affine_view *seen);
void affine_set_home(struct task_struct *p, int node, enum affine_why why);
bool affine_rehome(struct task_struct *p, int from, int to, enum affine_why why,
		   const struct affine_view *seen);
void affine_inherit(struct task_struct *p, int home, bool fixed, enum affine_why why,
		    struct affine_demand demand);

/* pool.c */
extern struct affine_pool *affine_pools;
struct affine_demand affine_task_demand(struct task_struct *p);
struct affine_demand affine_charged(struct task_struct *p);
bool affine_charge(struct task_struct *p, int node, struct affine_demand demand,
		   const struct affine_view *seen);
void affine_renew_charge(struct task_struct *p);
void affine_pool_read(int node, struct affine_view *view);
void affine_pool_view(struct task_struct *p, int node, struct affine_view *view);

/* sysctl.c */
void affine_first_use(void);

/* place.c */
bool affine_memory_will_do(struct task_struct *p, const struct affine_view *view);
bool affine_place_child(struct task_struct *p, int home, bool fixed);
void affine_place_exit(struct task_struct *p);
void affine_check_home(struct task_struct *p);

/* select.c */
bool affine_cpu_free(struct task_struct *p, int cpu);
int affine_find_idle(struct task_struct *p, int home, int max_distance);
bool affine_evens_out(struct task_struct *p, unsigned long src_weight, struct rq *dst);
int select_task_rq_affine(struct task_struct *p, int prev_cpu, int wake_flags);

/* guest.c */
void affine_go_home(struct task_struct *p);

/* alloc.c */
int affine_memory_node(struct task_struct *p, int home);

/* balance.c */
bool affine_pass_due(struct affine_pressure *pressure);
int affine_find_relief(struct task_struct *p, int home, const struct affine_unit *unit,
		       struct affine_pressure *pressure, struct affine_view *seen);
void affine_balance_thread(struct task_struct *p);
int affine_balance_script(struct task_struct *p, int home);

/* process.c */
struct sched_affine_mm *affine_mm_get(struct mm_struct *mm);
bool affine_moves_whole(struct task_struct *p);
bool affine_rehome_process(struct task_struct *p, int from, int to, enum affine_why why,
			   const struct affine_view *seen);
void affine_process_work(struct task_struct *p);

/* memory.c */
int affine_locate_memory(struct task_struct *p);
void affine_request_pull(struct task_struct *p);
enum affine_mem_state affine_mem_state(struct mm_struct *mm);
void affine_memory_review(struct task_struct *p, struct sched_affine_mm *am, bool rehomed);
void affine_memory_pull(struct task_struct *p, struct sched_affine_mm *am);

/* rotate.c */
void affine_reset_lag(struct task_struct *p);
void affine_update_lag(struct rq *rq, struct task_struct *p);
bool affine_has_turn(struct task_struct *p, struct task_struct *other, bool across);
void affine_push(struct task_struct *p);

/* gather.c */
void affine_note_wakeup(struct task_struct *p);
bool affine_is_talker(struct task_struct *p);
void affine_gather(struct task_struct *p);
void wakeup_preempt_affine(struct rq *rq, struct task_struct *p, int wake_flags);

/* stats.c */
void affine_account(struct task_struct *p);
void affine_report_home(struct task_struct *p, int from, int to, enum affine_why why);
void affine_report_move(struct task_struct *p, int new_cpu);

#endif /* _KERNEL_SCHED_AFFINE_INTERNAL_H */
