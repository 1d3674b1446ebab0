// SPDX-License-Identifier: GPL-2.0
/*
 * What /proc says about tasks.
 */
#include "affinectl.h"

static char *read_task_file(const struct task *task, const char *name)
{
	return read_file("/proc/%d/task/%d/%s", task->id.pid, task->id.tid, name);
}

static void copy_word(char *to, size_t size, const char *from)
{
	snprintf(to, size, "%.*s", from ? (int)strcspn(from, "\n") : 0, from ?: "");
}

static void parse_task(struct task *task, const char *text)
{
	struct change *last = &task->last_change;
	char *end;

	copy_word(task->reason, sizeof(task->reason), find_key(text, "home_reason"));
	copy_word(task->memory_state, sizeof(task->memory_state), find_key(text, "memory_state"));
	task->llc = key_number(text, "llc");
	task->group = key_number(text, "group");
	task->fixed = key_number(text, "home_fixed") == 1;
	task->home_changes = key_number(text, "home_changes");
	task->pages_moved = key_number(text, "pages_moved");
	task->away_ns = key_number(text, "away_ns");
	task->home_ns = -task->away_ns;

	if (sscanf(find_key(text, "last_change") ?: "", "%d %d %23s %lld", &last->from, &last->to,
		   last->reason, &last->age_ms) != 4)
		last->from = -1;

	for (char *at = strstr(text, "\nnode"); at; at = strstr(at + 1, "\nnode")) {
		int node = strtol(at + strlen("\nnode"), &end, 10);

		if (node >= MAX_NODES || !find_key(end, "_runtime_ns"))
			continue;

		/* The possible nodes are in order, but there may be gaps. */
		for (; task->nr_nodes <= node; task->nr_nodes++) {
			task->runtime_ns = grow(task->runtime_ns, task->nr_nodes,
						sizeof(*task->runtime_ns));
			task->runtime_ns[task->nr_nodes] = 0;
		}
		task->runtime_ns[node] = key_number(end, "_runtime_ns");
		task->home_ns += task->runtime_ns[node];
	}
}

static int by_tid(const void *a, const void *b)
{
	return ((const struct task *)a)->id.tid - ((const struct task *)b)->id.tid;
}

/* The selected threads. If no process or cgroup is named, those that are in the class. */
void read_tasks(struct tasks *tasks, struct selection *selection)
{
	struct threads threads;

	find_threads(selection, &threads);
	*tasks = (struct tasks){ .time = now_s() };
	tasks->task = checked(calloc(threads.nr + 1, sizeof(*tasks->task)));

	for (size_t i = 0; i < threads.nr; i++) {
		struct task task = { .id = threads.thread[i] };
		char *text = read_task_file(&task, "sched_affine");

		task.home = key_number(text, "home");
		if (text && (task.home >= 0 || selection->by_pid || selection->cgroup)) {
			parse_task(&task, text);
			tasks->task[tasks->nr++] = task;
		}
		tasks->hidden += !text && selection->cgroup && get_policy(task.id.tid) >= 0;
		free(text);
	}

	qsort(tasks->task, tasks->nr, sizeof(*tasks->task), by_tid);
	free(threads.thread);
}

struct task *find_task(const struct tasks *tasks, pid_t tid)
{
	struct task key = { .id.tid = tid };

	return tasks->nr ? bsearch(&key, tasks->task, tasks->nr, sizeof(key), by_tid) : NULL;
}

static long long *copy_memory(const struct task *from)
{
	size_t size = from->nr_nodes * sizeof(*from->memory_kb);

	return from->memory_kb ? memcpy(checked(malloc(size + 1)), from->memory_kb, size) : NULL;
}

/* Is @task in the class, and has it neither run nor had pages moved since it was @old? */
static bool has_slept(const struct task *task, const struct task *old)
{
	return old && old->has_details && task->home >= 0 && task->home == old->home &&
	       task->home_ns == old->home_ns && task->away_ns == old->away_ns &&
	       task->pages_moved == old->pages_moved;
}

/* The one of @tasks that keeps the memory of the process of @task. */
static struct task *first_thread(struct tasks *tasks, struct task *task)
{
	struct task *first = find_task(tasks, task->id.pid);

	if (first && first->id.pid == task->id.pid)
		return first;

	for (first = tasks->task; first->id.pid != task->id.pid; first++)
		;
	return first;
}

/*
 * Read the name and the memory of @task, one of @tasks. Finding the memory walks all page
 * tables of the process, so that is done once for its threads, and not again for one that has
 * slept since @before.
 */
void read_details(struct tasks *tasks, struct task *task, const struct tasks *before)
{
	struct task *old = find_task(before, task->id.tid);
	struct task *first = first_thread(tasks, task);
	bool slept = has_slept(task, old);
	char *name = slept ? NULL : read_task_file(task, "comm");

	/* The name may have newlines of its own before the one that ends it. */
	if (name && *name)
		snprintf(task->name, sizeof(task->name), "%.*s", (int)strlen(name) - 1, name);
	else if (old)
		strcpy(task->name, old->name);
	task->has_details = true;
	task->has_exited = !slept && !name;
	free(name);

	if (task->memory_kb)
		return;

	if (slept && !first->memory_kb) {
		task->memory_kb = copy_memory(old);
		return;
	}

	if (!first->memory_kb)
		first->memory_kb = read_resident(task->id, first->nr_nodes);
	if (task != first)
		task->memory_kb = copy_memory(first);
}

void read_activity(struct task *task)
{
	char *stat = read_task_file(task, "stat"), *sched = read_task_file(task, "sched");

	/* The first line has the name, which can look like any key. */
	const char *keys = sched ? strstr(sched, "\nse.exec_start") : NULL;

	task->started = (double)stat_field(stat, 22) / sysconf(_SC_CLK_TCK);
	task->last_node = node_of_cpu(stat_field(stat, 39));
	task->cpu_ns = 1e6 * atof(find_key(keys, "se.sum_exec_runtime") ?: "0");
	task->wakeups = key_number(keys, "nr_wakeups");
	task->remote_wakeups = key_number(keys, "nr_wakeups_remote_node");

	free(sched);
	free(stat);
}

void free_tasks(struct tasks *tasks)
{
	for (size_t i = 0; i < tasks->nr; i++) {
		free(tasks->task[i].memory_kb);
		free(tasks->task[i].runtime_ns);
	}
	free(tasks->task);
}
