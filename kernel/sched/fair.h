/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What a class needs in order to queue its tasks on the fair runqueue.
 */
#ifndef _KERNEL_SCHED_FAIR_H
#define _KERNEL_SCHED_FAIR_H

#include "sched.h"

void enqueue_task_fair(struct rq *rq, struct task_struct *p, int flags);
bool dequeue_task_fair(struct rq *rq, struct task_struct *p, int flags);
void yield_task_fair(struct rq *rq);
bool yield_to_task_fair(struct rq *rq, struct task_struct *p);
void wakeup_preempt_fair(struct rq *rq, struct task_struct *p, int wake_flags);
void put_prev_task_fair(struct rq *rq, struct task_struct *prev, struct task_struct *next);
void set_next_task_fair(struct rq *rq, struct task_struct *p, enum snt_e type);
int select_task_rq_fair(struct task_struct *p, int prev_cpu, int wake_flags);
void migrate_task_rq_fair(struct task_struct *p, int new_cpu);
void task_dead_fair(struct task_struct *p);
void set_cpus_allowed_fair(struct task_struct *p, struct affinity_context *ctx);
void task_tick_fair(struct rq *rq, struct task_struct *curr, int queued);
void task_fork_fair(struct task_struct *p);
void reweight_task_fair(struct rq *rq, struct task_struct *p, const struct load_weight *lw);
void prio_changed_fair(struct rq *rq, struct task_struct *p, u64 oldprio);
void switching_from_fair(struct rq *rq, struct task_struct *p);
void switched_from_fair(struct rq *rq, struct task_struct *p);
void switched_to_fair(struct rq *rq, struct task_struct *p);
unsigned int get_rr_interval_fair(struct rq *rq, struct task_struct *task);
void update_curr_fair(struct rq *rq);
void task_change_group_fair(struct task_struct *p);
int task_is_throttled_fair(struct task_struct *p, int cpu);

bool is_core_idle(int cpu);
int choose_idle_cpu(int cpu, struct task_struct *p);
const struct cpumask *sched_idle_candidates(void);

#ifdef CONFIG_FAIR_GROUP_SCHED
#define FAIR_GROUP_METHODS	.task_change_group = task_change_group_fair,
#else
#define FAIR_GROUP_METHODS
#endif

#ifdef CONFIG_SCHED_CORE
#define FAIR_CORE_METHODS	.task_is_throttled = task_is_throttled_fair,
#else
#define FAIR_CORE_METHODS
#endif

#ifdef CONFIG_UCLAMP_TASK
#define FAIR_UCLAMP_METHODS	.uclamp_enabled = 1,
#else
#define FAIR_UCLAMP_METHODS
#endif

/*
 * The methods that keep a task's share of the CPU, which are the same for every class
 * on rq->cfs. Those that run once per runqueue (pick_task, rq_online and
 * rq_offline) belong to the fair class alone.
 */
#define FAIR_RUNQUEUE_METHODS					\
	FAIR_GROUP_METHODS					\
	FAIR_CORE_METHODS					\
	FAIR_UCLAMP_METHODS					\
	.enqueue_task		= enqueue_task_fair,		\
	.dequeue_task		= dequeue_task_fair,		\
	.yield_task		= yield_task_fair,		\
	.yield_to_task		= yield_to_task_fair,		\
	.put_prev_task		= put_prev_task_fair,		\
	.set_next_task		= set_next_task_fair,		\
	.migrate_task_rq	= migrate_task_rq_fair,		\
	.task_dead		= task_dead_fair,		\
	.set_cpus_allowed	= set_cpus_allowed_fair,	\
	.task_fork		= task_fork_fair,		\
	.reweight_task		= reweight_task_fair,		\
	.prio_changed		= prio_changed_fair,		\
	.switching_from		= switching_from_fair,		\
	.switched_from		= switched_from_fair,		\
	.switched_to		= switched_to_fair,		\
	.get_rr_interval	= get_rr_interval_fair,		\
	.update_curr		= update_curr_fair

#endif /* _KERNEL_SCHED_FAIR_H */
