/* SPDX-License-Identifier: GPL-2.0 */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM sched_affine

#if !defined(_TRACE_SCHED_AFFINE_H) || defined(TRACE_HEADER_MULTI_READ)
#define _TRACE_SCHED_AFFINE_H

#include <linux/sched.h>
#include <linux/topology.h>
#include <linux/tracepoint.h>

DECLARE_EVENT_CLASS(sched_affine_home,

	TP_PROTO(struct task_struct *p, int from, int to, const char *reason),

	TP_ARGS(p, from, to, reason),

	TP_STRUCT__entry(
		__string(comm, p->comm)
		__field(pid_t, pid)
		__field(int, old_home)
		__field(int, new_home)
		__string(reason, reason)
	),

	TP_fast_assign(
		__assign_str(comm);
		__entry->pid = p->pid;
		__entry->old_home = from;
		__entry->new_home = to;
		__assign_str(reason);
	),

	TP_printk("comm=%s pid=%d old_home=%d new_home=%d reason=%s",
		  __get_str(comm), __entry->pid, __entry->old_home, __entry->new_home,
		  __get_str(reason))
);

/* A task gets its first home, or is placed at exec. */
DEFINE_EVENT(sched_affine_home, sched_affine_place,
	TP_PROTO(struct task_struct *p, int from, int to, const char *reason),
	TP_ARGS(p, from, to, reason));

/* A running program's home changes. */
DEFINE_EVENT(sched_affine_home, sched_affine_rehome,
	TP_PROTO(struct task_struct *p, int from, int to, const char *reason),
	TP_ARGS(p, from, to, reason));

DECLARE_EVENT_CLASS(sched_affine_move,

	TP_PROTO(struct task_struct *p, int home, int dst_cpu, const char *reason),

	TP_ARGS(p, home, dst_cpu, reason),

	TP_STRUCT__entry(
		__string(comm, p->comm)
		__field(pid_t, pid)
		__field(int, home)
		__field(int, src_cpu)
		__field(int, src_node)
		__field(int, dst_cpu)
		__field(int, dst_node)
		__string(reason, reason)
	),

	TP_fast_assign(
		__assign_str(comm);
		__entry->pid = p->pid;
		__entry->home = home;
		__entry->src_cpu = task_cpu(p);
		__entry->src_node = cpu_to_node(task_cpu(p));
		__entry->dst_cpu = dst_cpu;
		__entry->dst_node = cpu_to_node(dst_cpu);
		__assign_str(reason);
	),

	TP_printk("comm=%s pid=%d home=%d src_cpu=%d src_node=%d dst_cpu=%d dst_node=%d reason=%s",
		  __get_str(comm), __entry->pid, __entry->home, __entry->src_cpu,
		  __entry->src_node, __entry->dst_cpu, __entry->dst_node, __get_str(reason))
);

/* A task moves to a node that is not its home. */
DEFINE_EVENT(sched_affine_move, sched_affine_borrow,
	TP_PROTO(struct task_struct *p, int home, int dst_cpu, const char *reason),
	TP_ARGS(p, home, dst_cpu, reason));

/* A task moves to its home from another node. */
DEFINE_EVENT(sched_affine_move, sched_affine_return,
	TP_PROTO(struct task_struct *p, int home, int dst_cpu, const char *reason),
	TP_ARGS(p, home, dst_cpu, reason));

/* A task moves, within a node or not, to take its turn at sharing a CPU or at being away. */
DEFINE_EVENT(sched_affine_move, sched_affine_rotate,
	TP_PROTO(struct task_struct *p, int home, int dst_cpu, const char *reason),
	TP_ARGS(p, home, dst_cpu, reason));

/* A task has pulled a batch of its process's pages to @node. */
TRACE_EVENT(sched_affine_pages,

	TP_PROTO(struct task_struct *p, int node, unsigned long moved, unsigned long failed,
		 const char *reason),

	TP_ARGS(p, node, moved, failed, reason),

	TP_STRUCT__entry(
		__string(comm, p->comm)
		__field(pid_t, pid)
		__field(int, node)
		__field(unsigned long, moved)
		__field(unsigned long, failed)
		__string(reason, reason)
	),

	TP_fast_assign(
		__assign_str(comm);
		__entry->pid = p->pid;
		__entry->node = node;
		__entry->moved = moved;
		__entry->failed = failed;
		__assign_str(reason);
	),

	TP_printk("comm=%s pid=%d node=%d moved=%lu failed=%lu reason=%s",
		  __get_str(comm), __entry->pid, __entry->node, __entry->moved,
		  __entry->failed, __get_str(reason))
);

#endif /* _TRACE_SCHED_AFFINE_H */

#include <trace/define_trace.h>
