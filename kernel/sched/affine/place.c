// SPDX-License-Identifier: GPL-2.0
/*
 * Placement: the home of a task that has no memory yet, and so moves for free.
 *
 * Nothing is known of a new task but its ancestry. It shares its parent's pages, so it is
 * taken to be a partner, and joins the parent's group for as long as the node has a core
 * for each member. At an exec it drops those pages and is placed by itself, unless it is
 * the command of a script. At its first fork it leaves its siblings. A "job" here is a
 * child that runs independently of its parent.
 */
#include "pool.h"
#include "share.h"
#include "place.h"

/* What current has to do with the task that is placed. */
struct affine_origin {
	int			node;		/* its home */
	struct affine_demand	change;		/* the demand that is to come there, or to go */
	bool			tied;		/* see affine_start_cost() */
	bool			thread;		/* a new thread of its process */
	bool			forked;		/* a new process; its parent has !starts_jobs */
	bool			command;	/* it is the next command of a script */
	bool			settled;	/* it leaves only for a mostly idle node */
	bool			parent_waits;	/* its parent sleeps, and has the same home */
	long			partners;	/* see struct affine_view */
};

/* How many other tasks of the generation of @p have their home on @node. */
static int affine_nr_peers(struct task_struct *p, int node)
{
	return atomic_read(affine_pool_peers(p, node)) - (node == affine_home(p));
}

/* The peers of @p on @node, but no more than it has just gained: older ones may all sleep. */
static s64 affine_nr_new_peers(struct task_struct *p, int node)
{
	return min(affine_nr_peers(p, node), affine_pool_nr_new(node));
}

/* Has each node that @p may take just gained one of its peers? */
static bool affine_peers_everywhere(struct task_struct *p)
{
	int node;

	for_each_node_state(node, N_CPU)
		if (affine_nr_new_peers(p, node) <= 0 && affine_eligible(p, node))
			return false;

	return true;
}

/*
 * The cost of @p on @node. @everywhere is affine_peers_everywhere(). @seen is set for
 * affine_pool_transfer(), and @noise to what the error of PELT may add to the cost.
 */
static long affine_place_cost(struct task_struct *p, int node, const struct affine_origin *origin,
			      bool everywhere, struct affine_view *seen, long *noise)
{
	bool tied = node == origin->node && origin->tied;
	unsigned int pct = affine_tunable(imbalance_pct);
	int nr_new = affine_pool_nr_new(node) - (node == affine_home(p));
	long peers = min(affine_nr_peers(p, node), nr_new);
	long jobs = READ_ONCE(affine_pools[node].first_demand) + (peers - 1) * AFFINE_ONE;
	struct affine_view view;
	long cost;

	affine_pool_view(p, node, seen);
	view = *seen;

	if (node == origin->node) {
		affine_demand_add(&view.demand, origin->change, 1);
		view.partners = origin->partners;
	}

	/*
	 * Tasks that are starting sleep on page faults and on each other's locks, and their
	 * demand decays. Count each as runnable, less a margin so that they alone fill no node.
	 * Those that may be peers of @p are likely to run as much as it, and get no margin.
	 */
	view.demand.runnable = max3(view.demand.runnable, min(peers, view.cpus) * AFFINE_ONE,
				    min(nr_new, view.cpus) * AFFINE_ONE - AFFINE_SLACK * 5 / 4);

	/*
	 * The jobs of one launcher tend to be alike, so the later ones will start as many tasks
	 * as the first have. While the node has a free core, count no new task but the jobs.
	 * Once every node has a job, the other new tasks can fill a node but not overload it.
	 */
	if (!affine_fits(view.demand.runnable + AFFINE_ONE, view.cores))
		jobs = everywhere ? max(jobs, view.cpus * AFFINE_ONE) : LONG_MAX;
	if (peers > 0 && !origin->thread && !origin->tied)
		view.demand.runnable = max(view.demand.runnable - (nr_new - peers) * AFFINE_ONE,
					   min(view.demand.runnable, jobs));

	cost = affine_start_cost(&view, affine_full_demand(p), tied, pct);

	/* On a full node tasks wait, and no tick keeps their corrections up to date. */
	if (!affine_fits(view.demand.runnable + AFFINE_ONE, view.cpus))
		view.demand.runnable += AFFINE_ONE - AFFINE_SLACK;
	view.demand.runnable += AFFINE_SLACK;
	*noise = affine_start_cost(&view, affine_full_demand(p), tied, pct) - cost;

	return cost;
}

/* By how many tasks the placements that are under way will change @pool. */
static int affine_nr_coming(struct affine_pool *pool)
{
	return atomic_read(&pool->nr_coming) - atomic_read(&pool->nr_going);
}

/* How many tasks have their home on @node, or are about to. */
static int affine_nr_tasks(int node)
{
	if (node == NUMA_NO_NODE)
		return 0;

	return atomic_read(&affine_pools[node].nr_homed) + affine_nr_coming(&affine_pools[node]);
}

static bool affine_has_peers(struct task_struct *p)
{
	int node;

	for_each_node_state(node, N_CPU)
		if (affine_nr_peers(p, node) > 0)
			return true;

	return false;
}

/*
 * Of nodes that cost the same, @p takes the one with the lowest rank. If it @has_peers, that is
 * the one with the fewest of them for each CPU: the jobs of one launcher tend to be alike,
 * whereas the launcher waits and their commands come and go. Next, it is the one with the fewest
 * tasks of any kind but current and a parent that waits for it. Current does count for its own
 * threads, beside which it may work. Of other classes' tasks, only the CPUs in use are known.
 */
static u64 affine_rank(struct task_struct *p, int node, const struct affine_origin *origin,
		       int cpus, bool has_peers)
{
	struct affine_pool *pool = &affine_pools[node];
	int coming = affine_nr_coming(pool), used = READ_ONCE(pool->cpus_used);
	int ignored = node == origin->node ? !origin->thread + origin->parent_waits : 0;
	int peers = has_peers ? max(affine_nr_peers(p, node) + coming, used) : 0;
	int tasks = max(affine_nr_tasks(node) - ignored, used);

	if (node == origin->node && origin->tied)
		return 0;

	return div_u64((u64)peers * AFFINE_ONE, cpus) << 32 |
	       div_u64((u64)tasks * AFFINE_ONE, cpus);
}

/*
 * Are other parents filling @node, with its @cpus, as the parent of @p fills its @home? The
 * demand of children that are starting differs by chance, so their numbers decide.
 */
static bool affine_same_burst(struct task_struct *p, int home, int home_cpus, int node, int cpus)
{
	s64 here = affine_nr_new_peers(p, home), there = affine_nr_new_peers(p, node);

	return here > home_cpus &&
	       there * home_cpus * (100 + affine_tunable(imbalance_pct)) >= here * cpus * 100;
}

/* The cheapest node for @p, or NUMA_NO_NODE. O(nodes), unless it is tied to a good one. */
static int affine_best_node(struct task_struct *p, const struct affine_origin *origin,
			    struct affine_view *seen)
{
	long best_cost = 0, limit = LONG_MAX, stay = LONG_MAX, room = AFFINE_ONE, noise;
	struct affine_demand unit = affine_full_demand(p);
	int node, best = NUMA_NO_NODE, home_cpus = 0;
	u64 rank, best_rank = 0;
	struct affine_view view;
	bool has_peers, everywhere;

	if (affine_eligible(p, origin->node)) {
		if (affine_place_cost(p, origin->node, origin, false, seen, &noise) <= 0 &&
		    origin->tied)
			return origin->node;

		home_cpus = seen->cpus;
		stay = div_s64((s64)affine_competition(seen, unit) * 100,
			       home_cpus * (100 + affine_tunable(imbalance_pct)));
		stay = origin->command ? 0 : origin->forked ? stay : LONG_MAX;

		/* New siblings have filled the home. Any CPU time beyond the noise is room. */
		if (stay && affine_nr_new_peers(p, origin->node) >= home_cpus)
			room = 2 * AFFINE_SLACK;
	}

	has_peers = affine_has_peers(p);
	everywhere = affine_peers_everywhere(p);

	for_each_node_state(node, N_CPU) {
		long cost, others;

		if (!affine_eligible(p, node))
			continue;

		cost = affine_place_cost(p, node, origin, everywhere, &view, &noise);
		others = affine_competition(&view, unit);

		/*
		 * Skip another node that is full: always for a script's command, and for
		 * origin->forked unless its demand per CPU is lower by imbalance_pct,
		 * and in a burst its peers too.
		 */
		if (node != origin->node && !affine_fits(others + room, view.cpus) &&
		    (others / view.cpus >= stay ||
		     (stay != LONG_MAX &&
		      affine_same_burst(p, origin->node, home_cpus, node, view.cpus))))
			continue;

		/* Nor does a command leave its script for a node that is short of memory. */
		if (node != origin->node && origin->command && !stay && affine_shortage(&view, 0))
			continue;

		if (node != origin->node && origin->settled &&
		    2 * (view.demand.runnable + AFFINE_SLACK) > view.cpus * AFFINE_ONE)
			continue;

		/* Within the noise, the rank decides. */
		rank = affine_rank(p, node, origin, view.cpus, has_peers);
		limit = min(limit, cost + noise);

		if (best != NUMA_NO_NODE && best_cost <= limit &&
		    (cost > limit || rank > best_rank ||
		     (rank == best_rank &&
		      node_distance(origin->node, node) >= node_distance(origin->node, best))))
			continue;

		best = node;
		best_cost = cost;
		best_rank = rank;
		*seen = view;
	}

	return best;
}

/* Choose a node for @p and add its demand there, so that the next task of a burst sees it. */
static int affine_place(struct task_struct *p, int home, const struct affine_origin *origin)
{
	struct affine_view seen;
	int node;

	/*
	 * Each retry means that another task has just gone to the same node, or left the home.
	 * The second is tested without a lock: two tasks may still leave it at the same instant.
	 */
	for (int tries = AFFINE_SCAN_CPUS; ; tries--) {
		int at_home = affine_nr_tasks(home);

		node = affine_best_node(p, origin, &seen);
		if (node == NUMA_NO_NODE)
			return node;

		if (tries && node != home && affine_nr_tasks(home) < at_home)
			continue;

		if (affine_pool_transfer(NUMA_NO_NODE, node, affine_full_demand(p),
					 tries ? &seen : NULL))
			break;
	}

	if (node != home) {
		atomic_inc(&affine_pools[node].nr_coming);
		if (home != NUMA_NO_NODE)
			atomic_inc(&affine_pools[home].nr_going);
	}

	return node;
}

/* Undo the counts of affine_place(), if a concurrent change has kept @p from moving @to. */
static void affine_finish_place(struct task_struct *p, int from, int to)
{
	if (to == NUMA_NO_NODE || to == from || to == affine_home(p))
		return;

	atomic_dec_if_positive(&affine_pools[to].nr_coming);
	if (from != NUMA_NO_NODE)
		atomic_dec_if_positive(&affine_pools[from].nr_going);
}

/*
 * Is the new child @p of current the next command of a script? Then it is the only
 * child, and nothing but current's ancestors is left in group @g. That rules out a
 * job whose parent has exited. A script that has run pipelines may have one more.
 */
static bool affine_runs_script(struct task_struct *p, struct affine_group *g)
{
	struct sched_affine_entity *ae = current->affine;
	unsigned int others = READ_ONCE(g->nr_members) - 1;

	/* These pointers are compared and not followed, which needs no tasklist_lock. */
	struct list_head *first = READ_ONCE(current->children.next);
	bool second = READ_ONCE(ae->pipelines) && READ_ONCE(p->sibling.prev) == first;

	/* Some of its ancestors may have left. */
	if (READ_ONCE(ae->depth) > others)
		WRITE_ONCE(ae->depth, others);

	return (first == &p->sibling || second) && others <= READ_ONCE(ae->depth) + second &&
	       affine_nr_threads(current) == 1;
}

static bool affine_has_one_child(struct task_struct *parent)
{
	/* Without tasklist_lock this is a hint. No pointer is followed. */
	return data_race(list_is_singular(&parent->children));
}

/* Current exits. Tell its parent whether it leaves a job behind, or was in a short pipeline. */
void affine_place_exit(struct task_struct *p)
{
	struct task_struct *parent;

	guard(rcu)();

	parent = rcu_dereference(p->real_parent);
	if (!affine_of(parent) || !thread_group_leader(p))
		return;

	WRITE_ONCE(parent->affine->starts_jobs,
		   !list_empty(&p->children) || READ_ONCE(p->affine->starts_jobs));

	if (p->affine->command && READ_ONCE(p->se.sum_exec_runtime) <= AFFINE_LONG_PASS_NS &&
	    !affine_has_one_child(parent))
		WRITE_ONCE(parent->affine->pipelines, true);
}

/*
 * A @parent is taken to wait for an only child. With more it may wait or go on working,
 * and counts a little less than a task. Its node is then the last to be filled, which is
 * right either way.
 */
static void affine_count_parent(struct affine_origin *origin, struct task_struct *parent,
				bool waits)
{
	if (affine_home(parent) != origin->node)
		return;

	origin->parent_waits = waits && parent != current;
	affine_demand_add(&origin->change, affine_task_demand(parent), -1);
	if (!waits) {
		origin->change.runnable += AFFINE_ONE * 5 / 6;
		origin->change.load += affine_weight(parent) * 5 / 6;
	}
}

/*
 * If the parent of current is runnable, tell it that it starts jobs, and return true. One that
 * is known to run pipelines is more likely to be forking the next stage.
 */
static bool affine_notify_launcher(void)
{
	struct task_struct *parent;

	guard(rcu)();

	parent = rcu_dereference(current->real_parent);
	if (!affine_of(parent) || !affine_runnable(parent) ||
	    READ_ONCE(parent->affine->pipelines))
		return false;

	WRITE_ONCE(parent->affine->starts_jobs, true);
	return true;
}

/*
 * Handle a fork by a task that has done no work yet, such as a subshell. At its first, if it has
 * one thread and is grouped with an ancestor, place it again. But if its parent is runnable, only
 * mark that as starting jobs: its next children can take the idle nodes without leaving any page
 * cache behind. Either way, stop counting current as always runnable, since the child now is.
 */
void affine_place_launcher(void)
{
	if (READ_ONCE(current->se.sum_exec_runtime) >= AFFINE_PASS_NS / 2)
		return;

	if (!current->affine->has_forked && affine_nr_threads(current) == 1 &&
	    !affine_notify_launcher() && READ_ONCE(current->affine->depth))
		affine_place_again(current, false);

	guard(task_rq_lock)(current);

	if (affine_of(current)) {
		affine_pool_transfer(affine_home(current), NUMA_NO_NODE,
				     affine_task_demand(current), NULL);
		affine_pool_correct(current, task_node(current), 0);
	}
}

/*
 * Current forks for the first time, so no member of its group is its child. It leaves the
 * others, or its commands would never be seen as a script's. Partners join it again.
 */
static void affine_leave_siblings(void)
{
	struct sched_affine_entity *ae = current->affine;
	struct affine_group *g __free(affine_group) = affine_group_get(&ae->group);
	unsigned int depth = READ_ONCE(ae->depth);
	int home = affine_home(current);

	if (!g || !depth || READ_ONCE(g->nr_members) <= depth + 1 || READ_ONCE(ae->together) ||
	    affine_nr_threads(current) > 1 || home == NUMA_NO_NODE)
		return;

	ae->command = false;
	affine_group_create(current, home, home, READ_ONCE(ae->why));
}

/*
 * Is there a core for one more member of @g, the group of current? A group that is
 * going to span nodes gains nothing from one more here.
 */
static bool affine_has_room(struct affine_group *g, int node, bool thread)
{
	struct affine_view view;

	affine_pool_read(node, &view);
	if (thread)
		return affine_nr_threads(current) <= view.cores;

	/* Of the processes that share a server's memory, many only ever sleep. */
	return g && (READ_ONCE(current->affine->with_sharers) ||
		     READ_ONCE(g->nr_members) - READ_ONCE(current->affine->depth) <= view.cores) &&
	       affine_fits(view.demand.runnable - affine_task_demand(current).runnable + AFFINE_ONE,
			   view.cores);
}

/* Give the new task @p a home and a group. It may already have them from sched_setattr(). */
void affine_place_child(struct task_struct *p)
{
	struct sched_affine_entity *ae = p->affine, *parent = affine_of(current);
	struct affine_origin origin = { .node = task_node(p) };
	unsigned int mode = affine_tunable(placement);
	enum affine_why why = AFFINE_WHY_INHERITED;
	bool thread = !thread_group_leader(p);
	bool fixed = false, together = false, detached, shares, joins;
	int node, from = affine_home(p), placed = NUMA_NO_NODE;

	if (parent && !thread && affine_applies(current)) {
		affine_place_launcher();
		if (!parent->has_forked)
			affine_leave_siblings();
		parent->has_forked = true;

		/* A server that only accepts connections never runs long enough to be sampled. */
		if (!READ_ONCE(parent->with_sharers) && p->mm != current->mm &&
		    affine_inherits_segment(p)) {
			WRITE_ONCE(parent->with_sharers, true);
			WRITE_ONCE(parent->shmem_pages, get_mm_counter(current->mm, MM_SHMEMPAGES));
		}
	}

	scoped_guard(raw_spinlock_irqsave, &current->pi_lock) {
		if (affine_of(current)) {
			origin.node = current->affine->home;
			fixed = current->affine->fixed && !current->sched_reset_on_fork;
			together = current->affine->together && !current->sched_reset_on_fork;
		}
	}

	struct affine_group *g __free(affine_group) =
		parent ? affine_group_get(&parent->group) : NULL;
	struct affine_group *declared __free(affine_group) =
		parent && together ? affine_group_get(&parent->declared) : NULL;

	if (!affine_applies(p) || fixed || together)
		mode = AFFINE_PLACE_NEVER;

	/* A parent that has just started a job is taken to be starting another. */
	detached = !thread && parent && READ_ONCE(parent->starts_jobs);
	ae->command = !thread && !detached && mode != AFFINE_PLACE_NEVER && g &&
		      affine_runs_script(p, g);
	affine_count_parent(&origin, current,
			    ae->command || (!thread && affine_has_one_child(current)));

	if (ae->command ||
	    (!detached && affine_applies(p) && affine_has_room(g, origin.node, thread)))
		origin.partners = AFFINE_ONE;

	/* A process that spans nodes already gains nothing from one more thread here. */
	origin.tied = together || (origin.partners && (thread || !fixed)) ||
		      (thread && g && READ_ONCE(g->nr_members) + 1 >= affine_nr_threads(p));

	/* A child maps what its parent does, whose pages could not move if it were left out. */
	shares = parent && READ_ONCE(parent->with_sharers);
	joins = thread || origin.tied || shares;
	origin.thread = thread;
	origin.forked = !thread && !detached;
	origin.command = ae->command;
	if (ae->command) {
		why = AFFINE_WHY_SCRIPT;
		parent->last_command = READ_ONCE(current->se.sum_exec_runtime);
	}

	if (mode >= (thread ? AFFINE_PLACE_THREAD :
		     ae->command ? AFFINE_PLACE_EXEC : AFFINE_PLACE_FORK))
		placed = affine_place(p, from, &origin);

	node = placed;
	if (node == NUMA_NO_NODE) {
		node = origin.node;
		affine_pool_transfer(NUMA_NO_NODE, node, affine_full_demand(p), NULL);
	} else if (!joins || node != origin.node) {
		joins = false;
		ae->command = false;
		why = thread ? AFFINE_WHY_THREAD : AFFINE_WHY_FORK;
		if (node != origin.node)
			ae->placed = jiffies + nsecs_to_jiffies(AFFINE_LONG_PASS_NS);
	}

	/* The group of a task whose home has just been fixed may still be its old one. */
	if (joins && g && (!fixed || READ_ONCE(g->home) == node) &&
	    affine_group_join(p, g, NUMA_NO_NODE, why)) {
		WRITE_ONCE(ae->depth, READ_ONCE(parent->depth) + !thread);
		WRITE_ONCE(ae->with_threads, thread);
		WRITE_ONCE(ae->with_sharers, shares);
		if (thread)
			WRITE_ONCE(parent->with_threads, true);
	} else if (!affine_group_create(p, NUMA_NO_NODE, node, why)) {
		fixed = false;
		together = false;
	}

	affine_finish_place(p, from, placed);
	if (!fixed && !together)
		return;

	affine_group_declare(p, declared);

	guard(task_rq_lock)(p);
	if (ae->home == origin.node || (together && ae->home != NUMA_NO_NODE)) {
		WRITE_ONCE(ae->fixed, fixed);
		WRITE_ONCE(ae->together, together);
	}
}

/*
 * Place current again. An @exec drops its memory, unless it fails. Without one, current may
 * have written files on its node, and moves only to a node that is less than half busy.
 */
void affine_place_again(struct task_struct *p, bool exec)
{
	struct affine_origin origin = { .node = affine_home(p), .settled = !exec };
	enum affine_why why = exec ? AFFINE_WHY_EXEC : AFFINE_WHY_FORK;
	struct sched_affine_entity *ae = p->affine;
	struct affine_demand demand;
	int node;

	struct affine_group *g __free(affine_group) = affine_group_get(&ae->group);
	bool alone = g && READ_ONCE(g->nr_members) == 1;

	if (exec) {
		WRITE_ONCE(ae->starts_jobs, false);
		WRITE_ONCE(ae->with_sharers, false);
		WRITE_ONCE(ae->shmem_pages, 0);
	}

	if (origin.node == NUMA_NO_NODE || READ_ONCE(ae->fixed))
		return;

	/* Keep a home that is named, shared with a script or declared group, or just chosen. */
	if (affine_eligible(p, origin.node) &&
	    ((!alone && (ae->command || READ_ONCE(ae->together))) || READ_ONCE(ae->named) ||
	     time_before(jiffies, ae->placed) || affine_tunable(placement) == AFFINE_PLACE_NEVER))
		return;

	affine_pool_catch_up(p);
	demand = affine_task_demand(p);
	affine_demand_add(&origin.change, demand, -1);
	scoped_guard(rcu) {
		struct task_struct *parent = rcu_dereference(p->real_parent);

		affine_count_parent(&origin, parent,
				    !affine_runnable(parent) || affine_has_one_child(parent));
	}

	node = affine_place(p, origin.node, &origin);
	if (node == NUMA_NO_NODE)
		return;

	affine_pool_transfer(origin.node, NUMA_NO_NODE, demand, NULL);
	ae->placed = jiffies + nsecs_to_jiffies(AFFINE_LONG_PASS_NS);

	if (alone) {
		guard(spinlock)(&g->lock);
		if (g->home == origin.node)
			affine_group_move(g, node, why);
	} else {
		affine_group_create(p, origin.node, node, why);
	}

	affine_finish_place(p, origin.node, node);

	guard(task_rq_lock)(p);
	if (ae->home != node)
		return;

	/* The placement is reported even if it has chosen the same node. */
	if (node == origin.node && !ae->named)
		affine_set_home(p, node, why);
	WRITE_ONCE(ae->rehomed, false);
	affine_pool_correct(p, task_node(p), AFFINE_ONE);
}
