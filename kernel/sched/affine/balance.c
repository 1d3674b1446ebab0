// SPDX-License-Identifier: GPL-2.0
/*
 * The periodic pass: when running tasks get a new home.
 *
 * A task makes the pass for itself, in task work. It first corrects its membership by
 * what it has been seen to do. Then it applies the rule of cost.c to its group, and
 * to itself as if it left the group. The second is how a group that has outgrown its
 * node splits: those members gain most that have the fewest partners in it.
 *
 * Each pass looks at a constant number of nodes. Tasks that wait for a CPU at home look
 * at all once in each balance interval, and before they move to a node that is full.
 */
#include <linux/sched/clock.h>

#include "pool.h"
#include "partner.h"
#include "copy.h"
#include "exchange.h"
#include "balance.h"

/* One application of the rule. */
struct affine_pass {
	struct affine_unit	unit;		/* what would move */
	struct affine_group	*group;		/* if that is a whole group, which is locked */
	long			own;		/* the share of its pages that is current's mm */
	struct affine_ties	ties;		/* its partners outside of it */
	struct affine_rent	*rent;
	unsigned long		*next_scan;	/* jiffies when it next considers all nodes */
	u64			ran;		/* its run time since the last pass */
	int			home;
	bool			usable;		/* it may stay there */
	int			node;		/* returns the best other node */
	bool			full_rent;	/* set if rent->node gains at least AFFINE_ONE */
	enum affine_why		why;		/* returns the largest term in favour of that */
	struct affine_group	*exchange;	/* returns a reference to one that makes room */
};

/* A command is tied to its script's files, as it was when it was placed, until it runs long. */
static long affine_script_tie(struct task_struct *p)
{
	if (!p->affine->command)
		return 0;

	return affine_decay(AFFINE_ONE, READ_ONCE(p->se.sum_exec_runtime) / 4);
}

/*
 * A script that moves leaves its page cache behind, which adds to the price. Its command is
 * in its group and may make the pass, so that has the same price. It decays with run time.
 */
static u64 affine_script_price(struct task_struct *p)
{
	u64 last = p->affine->last_command;

	if (!last && !p->affine->command)
		return 0;

	return affine_decay(AFFINE_LONG_PASS_NS, (READ_ONCE(p->se.sum_exec_runtime) - last) / 4);
}

static void affine_pass_view(struct task_struct *p, const struct affine_pass *pass, int node,
			     struct affine_view *view)
{
	affine_pool_view(p, node, view);
	affine_memory_view(p, node, view);
	view->memory = view->memory * pass->own / AFFINE_ONE;
	view->stuck = view->stuck * pass->own / AFFINE_ONE;

	if (node == pass->home) {
		view->memory += AFFINE_ONE - pass->own;
		affine_demand_add(&view->demand, pass->unit.demand, -1);
		view->partners = pass->ties.home;
		view->files = affine_script_tie(p);
	} else if (node == pass->ties.node) {
		view->partners = pass->ties.other;
	}
}

/* Is it time to look at all nodes, and is there a reason to? */
static bool affine_scan_due(struct affine_pass *pass, const struct affine_view *home)
{
	unsigned int interval = affine_tunable(balance_interval_ms);

	if (!pass->usable)
		return true;
	if (time_before(jiffies, *pass->next_scan))
		return false;

	*pass->next_scan = jiffies + (interval ? msecs_to_jiffies(interval) :
				      nsecs_to_jiffies(AFFINE_LONG_PASS_NS));

	return (interval && (affine_waiting(home, pass->unit.demand) ||
			     affine_is_queueing(home, &pass->unit))) ||
	       (pass->unit.memory_weight && home->memory < AFFINE_ONE / 2);
}

/* The gain of moving to @dst, with the terms that the operator has switched off left out. */
static long affine_pass_gain(struct task_struct *p, const struct affine_pass *pass,
			     const struct affine_view *home, const struct affine_view *dst,
			     enum affine_why *why)
{
	struct affine_gain gain;
	long sum = affine_gain(&pass->unit, home, dst, affine_tunable(imbalance_pct), &gain);

	if (!pass->usable) {
		*why = affine_can_run_on(p, pass->home) ? AFFINE_WHY_MEMPOLICY :
							  AFFINE_WHY_AFFINITY;
		return sum;
	}

	if (gain.waiting > 0 && !affine_tunable(balance_interval_ms)) {
		sum -= gain.waiting;
		gain.waiting = 0;
	}

	if (gain.partners > max(gain.waiting, gain.memory))
		*why = AFFINE_WHY_TALK;
	else
		*why = gain.memory > gain.waiting ? AFFINE_WHY_MEMORY : AFFINE_WHY_BALANCE;

	return sum;
}

/* Set @pass->node and its view @best, from all nodes if @scan. Returns the gain there. */
static long affine_find_better(struct task_struct *p, struct affine_pass *pass, bool scan,
			       const struct affine_view *home, struct affine_view *best)
{
	long best_score = LONG_MIN, best_gain = 0;
	nodemask_t nodes = NODE_MASK_NONE;
	struct affine_view dst;
	int node;

	if (scan)
		nodes = node_states[N_CPU];
	if (pass->rent->node != NUMA_NO_NODE)
		node_set(pass->rent->node, nodes);
	if (pass->ties.node != NUMA_NO_NODE)
		node_set(pass->ties.node, nodes);
	node_set(task_node(p), nodes);
	node_clear(pass->home, nodes);

	pass->node = NUMA_NO_NODE;
	for_each_node_mask(node, nodes) {
		enum affine_why why;
		long gain, score, shortage;

		if (!affine_eligible(p, node))
			continue;

		affine_pass_view(p, pass, node, &dst);
		gain = affine_pass_gain(p, pass, home, &dst, &why);
		if (gain <= 0 && pass->usable)
			continue;

		pass->full_rent |= node == pass->rent->node && gain >= AFFINE_ONE;

		/* Having borrowed a CPU is no reason to prefer a node that is short of memory. */
		shortage = affine_shortage(&dst, 0);
		if (shortage && !scan && node != pass->rent->node && node != pass->ties.node)
			continue;

		/* Among similar gains: the node that has rent paid, a near one, the current one. */
		score = gain - shortage + (node == pass->rent->node) * AFFINE_ONE / 4 -
			affine_remote_cost(AFFINE_ONE, node_distance(pass->home, node)) +
			(node == task_node(p));
		if (score > best_score) {
			best_score = score;
			best_gain = pass->usable ? gain : AFFINE_ONE;
			*best = dst;
			pass->node = node;
			pass->why = why;
		}
	}

	return best_gain;
}

/* No move gains by itself. Returns the gain of an exchange with a group on @dst, or 0. */
static long affine_pass_exchange(struct task_struct *p, struct affine_pass *pass,
				 const struct affine_view *home, struct affine_view *dst)
{
	struct affine_ties ties = pass->ties;
	long gain;

	if (!affine_has_partners(p) || ties.other <= home->partners + home->files ||
	    ties.node == NUMA_NO_NODE || ties.node == pass->home || !affine_eligible(p, ties.node))
		return 0;

	if (!home->files)
		affine_offer_exchange(p, pass->group, &pass->unit, ties);

	affine_pass_view(p, pass, ties.node, dst);

	pass->exchange = affine_find_exchange(p, pass->group, ties.node, &pass->unit, home, dst,
					      &gain);
	if (!pass->exchange)
		return 0;

	pass->node = ties.node;
	pass->why = AFFINE_WHY_TALK;
	return gain;
}

/* Apply the rule. If it returns true, the demand has been transferred to @pass->node. */
static bool affine_should_move(struct task_struct *p, struct affine_pass *pass)
{
	struct affine_view home, best;
	long best_gain;
	bool scan;
	u64 price;
	int node;

	affine_pass_view(p, pass, pass->home, &home);

	scan = affine_scan_due(pass, &home);
	best_gain = affine_find_better(p, pass, scan, &home, &best);
	if (pass->node == NUMA_NO_NODE && pass->group && pass->usable)
		best_gain = affine_pass_exchange(p, pass, &home, &best);

	if (pass->node == NUMA_NO_NODE)
		return affine_pay_rent(pass->rent, NUMA_NO_NODE, 0, 0, pass->ran, 0);

	/* The lockless sum of the load can miss a migrating task. Have it taken again. */
	if (pass->node != pass->rent->node &&
	    (affine_waiting(&home, pass->unit.demand) > affine_waiting(&best, pass->unit.demand) ||
	     affine_is_queueing(&home, &pass->unit)))
		affine_pool_expire(pass->node);

	/* A task that borrows a CPU, and would not have to on that node, bears the whole loss. */
	if (task_node(p) != pass->home && affine_waiting(&home, pass->unit.demand) &&
	    !affine_waiting(&best, pass->unit.demand))
		best_gain = max(best_gain, pass->unit.memory_weight);

	/* A home that cannot be used is given up unless that is brief, as when hwloc probes. */
	price = !pass->usable ? AFFINE_PASS_NS / 4 : sysctl_sched_migration_cost +
		affine_price(affine_pages_to_copy(&pass->unit, &home, &best)) +
		affine_script_price(p);

	/* If the rent already grows as fast as it can, a still better node must not reduce it. */
	node = pass->full_rent ? pass->rent->node : pass->node;
	if (!affine_pay_rent(pass->rent, node, pass->full_rent ? AFFINE_ONE : best_gain,
			     node_distance(pass->home, pass->node), pass->ran, price))
		return false;

	/* Other tasks may have filled the node since it was chosen. */
	if (!scan && pass->node != pass->ties.node && affine_waiting(&best, pass->unit.demand)) {
		affine_find_better(p, pass, true, &home, &best);
		if (pass->node == NUMA_NO_NODE)
			return false;
	}

	/* Another node is better. It gets the rent, and the next pass checks its load and price. */
	if (pass->node != node) {
		pass->rent->node = pass->node;
		affine_pool_expire(pass->node);
		return false;
	}

	return affine_pool_transfer(pass->home, pass->node, pass->unit.demand, &best);
}

/* The demand of the threads of @p. Those that the last survey has not seen count in full. */
static long affine_process_demand(struct task_struct *p, struct sched_affine_mm *am)
{
	return READ_ONCE(am->runnable) +
	       max(affine_nr_threads(p) - READ_ONCE(am->nr_threads), 0) * AFFINE_ONE;
}

/* Fill in how current, or some of the threads of its process, depend on its memory. */
static void affine_weigh_memory(struct task_struct *p, struct affine_unit *unit,
				int cores)
{
	struct sched_affine_mm *am = READ_ONCE(p->mm->affine);

	unit->memory_weight = affine_memory_weight(affine_mm_pages(p->mm));
	unit->pages_follow = (!am || READ_ONCE(am->home) != NUMA_NO_NODE) &&
			     affine_may_migrate(p);

	/* In a process that needs several nodes, each thread is taken to have its own pages. */
	if (am && !affine_fits(affine_process_demand(p, am), cores))
		unit->memory_weight = 0;
}

/* Add up the members of @g. Returns false if one is fixed, or has more CPUs than current. */
static bool affine_sum_group(struct task_struct *p, struct affine_group *g,
			     struct affine_pass *pass)
{
	struct sched_affine_entity *ae;
	int nr_running = 0;
	s64 home = 0, other = 0, queued = 0;
	unsigned long own = 0, shmem = 0;
	bool stays = false;

	list_for_each_entry(ae, &g->members, group_node) {
		struct task_struct *t = ae->task;
		struct affine_demand demand = affine_task_demand(t);
		u64 runtime = READ_ONCE(t->se.sum_exec_runtime);

		affine_demand_add(&pass->unit.demand, demand, 1);
		if (same_thread_group(t, p))
			own += READ_ONCE(p->affine->pages);
		else
			pass->unit.pages += READ_ONCE(ae->pages);
		shmem = max(shmem, READ_ONCE(ae->shmem_pages));
		nr_running += affine_runnable(t);
		stays |= READ_ONCE(ae->fixed) ||
			 READ_ONCE(t->nr_cpus_allowed) > READ_ONCE(p->nr_cpus_allowed);

		queued += demand.runnable * affine_task_queued(t);
		home += (s64)demand.runnable * READ_ONCE(ae->ties.home);
		if (READ_ONCE(ae->ties.node) == pass->ties.node && !READ_ONCE(ae->named))
			other += (s64)demand.runnable * READ_ONCE(ae->ties.other);

		g->ran += runtime - ae->counted;
		ae->counted = runtime;
	}

	/* Until a sample has counted shared memory, the RSS of the one that made it stands in. */
	pass->unit.pages += own + (affine_mm_sampled(p->mm) ? 0 : shmem);

	/* The pages of its sharers are taken to be where those of current are. */
	pass->own = READ_ONCE(p->affine->with_sharers) ? AFFINE_ONE :
		    div64_ul((u64)(own + 1) * AFFINE_ONE, pass->unit.pages + 1);
	pass->unit.queued = div64_s64(queued, max(pass->unit.demand.runnable, 1L));
	pass->ties.home = div64_s64(home, max(pass->unit.demand.runnable, 1L));
	pass->ties.other = div64_s64(other, max(pass->unit.demand.runnable, 1L));
	WRITE_ONCE(g->runnable, pass->unit.demand.runnable);
	WRITE_ONCE(g->nr_running, nr_running);
	WRITE_ONCE(g->stays, stays);

	return !stays;
}

/* Apply the rule to the group of current, unless another member has just done so. */
static void affine_balance_group(struct task_struct *p, struct affine_group *g, int cores,
				 int declared)
{
	struct affine_pass pass = {
		.group		= g,
		.ties.node	= p->affine->ties.node,
		.rent		= &g->rent,
		.next_scan	= &g->next_scan,
	};
	u64 now = local_clock();
	s64 elapsed = now - READ_ONCE(g->last_pass);
	bool moved = false;

	/* The walk is O(members), so a large group is looked at less often. */
	if (elapsed < AFFINE_PASS_NS / 2 * (1 + READ_ONCE(g->nr_members) / 64) ||
	    !spin_trylock(&g->lock))
		return;

	pass.home = g->home;
	pass.usable = affine_eligible(p, pass.home);
	g->offer.valid = false;

	if (affine_sum_group(p, g, &pass) && pass.home == affine_home(p) &&
	    (pass.usable || g->nr_members == 1)) {
		/* However many members run, an imbalance has to last longer than the copy. */
		pass.ran = min_t(u64, g->ran, elapsed);
		affine_weigh_memory(p, &pass.unit, cores);

		/* A declaration counts as if all partners were on that node. */
		if (declared != NUMA_NO_NODE)
			pass.ties = (struct affine_ties){ .other = AFFINE_ONE, .node = declared };

		moved = affine_should_move(p, &pass);
		if (moved) {
			struct sched_affine_entity *ae;

			affine_group_move(g, pass.node, pass.why);
			list_for_each_entry(ae, &g->members, group_node)
				affine_watch_moved(ae->task);
		}
	}

	g->ran = 0;
	WRITE_ONCE(g->last_pass, now);
	spin_unlock(&g->lock);

	if (moved && pass.exchange)
		affine_finish_exchange(pass.exchange, pass.node, pass.home);
	affine_group_put(pass.exchange);
}

/* Apply the rule to current, as if it left its group @g. */
static void affine_balance_member(struct task_struct *p, struct affine_group *g, int home,
				  int cores, u64 ran)
{
	struct sched_affine_entity *ae = p->affine;
	bool follows, fits = affine_fits(READ_ONCE(g->runnable), cores);
	/* Without the lock this is a hint. */
	bool paying = data_race(g->rent.node) != NUMA_NO_NODE;
	struct affine_pass pass = {
		.unit.demand	= affine_task_demand(p),
		.unit.queued	= affine_task_queued(p),
		.unit.pages	= READ_ONCE(ae->pages),
		.own		= AFFINE_ONE,
		.ties		= ae->ties,
		.rent		= &ae->rent,
		.next_scan	= &ae->next_scan,
		.ran		= ran,
		.home		= home,
		.usable		= affine_eligible(p, home),
	};

	/*
	 * Leave the move to the group if no other member is busy, or if it has the whole process,
	 * fits a node and is paying rent already.
	 */
	follows = !READ_ONCE(g->stays) &&
		  (READ_ONCE(g->runnable) - pass.unit.demand.runnable <= AFFINE_SLACK ||
		   (fits && affine_with_threads(p) && paying &&
		    READ_ONCE(g->nr_members) >= affine_nr_threads(p)));
	if (pass.usable &&
	    (follows || (fits && (READ_ONCE(ae->together) || READ_ONCE(ae->with_sharers))))) {
		affine_pay_rent(&ae->rent, NUMA_NO_NODE, 0, 0, ran, 0);
		return;
	}

	pass.ties.home += pass.ties.group;
	if (READ_ONCE(ae->named))
		pass.ties.other = 0;

	affine_weigh_memory(p, &pass.unit, cores);

	/* If the group fits a node, leaving it costs half in partners and half in memory. */
	if (affine_with_threads(p)) {
		pass.unit.pages_follow = false;
		pass.unit.memory_weight = fits ? pass.unit.memory_weight / 2 : 0;
		pass.ties.home += fits ? AFFINE_ONE / 2 : 0;
	}

	if (affine_should_move(p, &pass)) {
		affine_group_create(p, home, pass.node, pass.why);
		ae->rent = (struct affine_rent){ NUMA_NO_NODE };
	}
}

/* Is there room for current in group @g, and on its @node? */
static bool affine_may_join(struct task_struct *p, struct affine_group *g, int node, int home)
{
	struct affine_demand demand = affine_task_demand(p);
	struct affine_view view;

	affine_pool_view(p, node, &view);

	return READ_ONCE(g->runnable) + demand.runnable <= view.cores * AFFINE_ONE &&
	       (node == home || (affine_eligible(p, node) &&
				 affine_fits(view.demand.runnable + demand.runnable, view.cores)));
}

/*
 * Let the behaviour of current overrule the reason for which it is in group @g. Returns
 * the other node on which its declared group has room for it, or NUMA_NO_NODE.
 */
static int affine_review_group(struct task_struct *p, struct affine_group *g, int home, u64 ran)
{
	struct sched_affine_entity *ae = p->affine;
	struct affine_group *partner __free(affine_group) = affine_update_ties(p, ran);
	struct affine_group *declared __free(affine_group) = affine_group_get(&ae->declared);
	unsigned int size = READ_ONCE(g->nr_members);

	if (declared) {
		int node = READ_ONCE(declared->home);

		if (declared == g || !affine_may_join(p, declared, node, home))
			return NUMA_NO_NODE;
		if (node != home)
			return node;

		affine_group_join(p, declared, home, AFFINE_WHY_PROCESS);
		return NUMA_NO_NODE;
	}

	if (affine_with_threads(p) || (READ_ONCE(ae->with_sharers) && size > 1))
		return NUMA_NO_NODE;

	/* The smaller group joins the larger, so that two partners do not change places. */
	if (partner && READ_ONCE(partner->home) == home &&
	    ((int)(READ_ONCE(partner->nr_members) - size) ?: (s64)(g->id - partner->id)) > 0 &&
	    affine_may_join(p, partner, home, home)) {
		affine_group_join(p, partner, home, AFFINE_WHY_TALK);
		return NUMA_NO_NODE;
	}

	/* A process that runs beside the others and does not wake them is a job of its own. */
	if (size > 1 && !ae->ties.group && ran >= AFFINE_PASS_NS &&
	    READ_ONCE(g->runnable) - affine_task_demand(p).runnable > AFFINE_ONE / 2)
		affine_group_create(p, home, home, READ_ONCE(ae->why));

	return NUMA_NO_NODE;
}

static bool affine_group_is_home(struct affine_group *g, struct task_struct *p)
{
	guard(spinlock)(&g->lock);
	return g->home == affine_home(p);
}

/**
 * affine_balance - Make one pass
 * @p: current
 * @ran: its run time since the last one
 *
 * Return: true if a move is being considered, or its membership is still a guess.
 */
bool affine_balance(struct task_struct *p, u64 ran)
{
	struct sched_affine_entity *ae = p->affine;
	struct affine_group *g __free(affine_group) = affine_group_get(&ae->group);
	int home = affine_home(p);
	int cores, most, declared;

	if (home == NUMA_NO_NODE || READ_ONCE(p->vfork_done))
		return false;

	/* The group may be moving, or the task may have been left without one. */
	if (!g || READ_ONCE(g->home) != home) {
		if (!g || !affine_group_is_home(g, p))
			affine_group_create(p, home, home, READ_ONCE(ae->why));
		return true;
	}

	WRITE_ONCE(ae->pages, affine_mm_pages(p->mm) / affine_nr_threads(p));
	cores = max(READ_ONCE(affine_pools[home].sample.cores), 1);

	declared = affine_review_group(p, g, home, ran);
	if (rcu_access_pointer(ae->group) != g)
		return true;

	affine_balance_group(p, g, cores, declared);

	/* Beyond the imbalance that is tolerated, or a parent about to wait, members will leave. */
	most = cores + max(cores * affine_tunable(imbalance_pct) / 100, 1U);
	WRITE_ONCE(ae->oversized, READ_ONCE(g->nr_running) > most && !READ_ONCE(ae->fixed) &&
		   !READ_ONCE(ae->named));

	if (READ_ONCE(g->nr_members) > 1 && !READ_ONCE(ae->fixed) && affine_home(p) == home)
		affine_balance_member(p, g, home, cores, ran);
	else
		ae->rent = (struct affine_rent){ NUMA_NO_NODE };

	/* The group is read without its lock, which only affects the time of the next pass. */
	return data_race(g->rent.node != NUMA_NO_NODE || g->offer.valid) ||
	       ae->rent.node != NUMA_NO_NODE || ae->oversized || affine_partners_elsewhere(p) ||
	       (ran < AFFINE_PASS_NS && READ_ONCE(g->nr_members) > 1);
}
