// SPDX-License-Identifier: GPL-2.0
/*
 * Jobs: tasks that work on their memory and record where they ran.
 *
 * On a real machine a job makes random updates, a fixed number for each nominal
 * millisecond of work.
 *
 * An emulator has no remote memory, so there the work can be modelled instead.
 * $SCHED_AFFINE_HALT then names a device whose ioctl(0, ns) uses CPU time without
 * executing instructions. CPU time counts as work after division by
 *
 *	local + remote_cost * (1 - local)
 *
 * where local is the share of the job's pages on the node where it ran, and each
 * change of CPU costs REFILL_NS. It is also scaled by the capacity of the CPU, and by
 * SMT_SPEED while another job runs on the same core. Scheduling and page placement stay real.
 */
#include <fcntl.h>
#include <linux/mempolicy.h>
#include <pthread.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "job.h"

#define ROUND_NS	(4 * MSEC)
#define REFILL_NS	200000
#define SMT_SPEED	(2.0 / 3)
#define UPDATE_NS	100
#define TOUCH_PAGES	64
#define LOCATE_ROUNDS	16
#define DEFAULT_BYTES	(4 * MIB)

/* The timeline holds changes in the number of jobs that run, and that could. */
#define BIN_NS		100000
#define NR_BINS		200000

static struct board {
	int nr_jobs;
	double remote_cost;
	uint64_t timeline_ns;
	int nr_cpus;
	struct { int core; double capacity; uint64_t busy_until; } cpus[CPU_SETSIZE];
	struct job jobs[MAX_JOBS];
	struct { short running, runnable; } bins[NR_BINS];
} *board;

struct job *jobs;
static int board_fd, halt_fd = -1;
static pthread_t threads[MAX_JOBS];

#define add(var, value)	__atomic_add_fetch(&(var), value, __ATOMIC_RELAXED)
#define load(var)	__atomic_load_n(&(var), __ATOMIC_ACQUIRE)
#define store(var, value) __atomic_store_n(&(var), value, __ATOMIC_RELEASE)

int jobs_count(void)
{
	return load(board->nr_jobs);
}

bool jobs_modelled(void)
{
	return halt_fd >= 0;
}

void jobs_set_remote_cost(double cost)
{
	board->remote_cost = cost;
}

double percent(double part, double whole)
{
	return whole ? 100 * part / whole : 0;
}

static void timeline_add(bool running, uint64_t from_ns, uint64_t to_ns)
{
	uint64_t from = (from_ns - board->timeline_ns) / BIN_NS;
	uint64_t to = (to_ns - board->timeline_ns) / BIN_NS;

	if (!board->timeline_ns || from >= to || to >= NR_BINS)
		return;

	add(*(running ? &board->bins[from].running : &board->bins[from].runnable), 1);
	add(*(running ? &board->bins[to].running : &board->bins[to].runnable), -1);
}

void timeline_start(void)
{
	memset(board->bins, 0, sizeof(board->bins));
	board->timeline_ns = now_ns();
}

void timeline_runnable(uint64_t from_ns, uint64_t to_ns)
{
	timeline_add(false, from_ns, to_ns);
}

/* The share of all CPU time in which a CPU ran no job while a job waited. */
double timeline_wasted_pct(void)
{
	uint64_t end = (now_ns() - board->timeline_ns) / BIN_NS, wasted = 0, bin;
	int running = 0, runnable = 0;

	for (bin = 0; bin < end && bin < NR_BINS; bin++) {
		int could;

		running += board->bins[bin].running;
		runnable += board->bins[bin].runnable;
		could = runnable < topo.nr_cpus ? runnable : topo.nr_cpus;
		wasted += could > running ? could - running : 0;
	}

	return percent(wasted, (double)bin * topo.nr_cpus);
}

static void read_cpus(void)
{
	const char *dir = "/sys/devices/system/cpu";

	board->nr_cpus = sysconf(_SC_NPROCESSORS_CONF);
	if (board->nr_cpus > CPU_SETSIZE)
		board->nr_cpus = CPU_SETSIZE;

	for (int cpu = 0; cpu < board->nr_cpus; cpu++) {
		long long capacity = read_value("", "%s/cpu%d/cpu_capacity", dir, cpu);
		long long core = read_value("", "%s/cpu%d/topology/core_cpus_list", dir, cpu);

		board->cpus[cpu].capacity = capacity > 0 ? capacity / 1024.0 : 1;
		board->cpus[cpu].core = core < 0 ? cpu : core;
	}
}

/* The first CPU of the core of @cpu. */
int core_of(int cpu)
{
	return board->cpus[cpu].core;
}

/* As a share of that of the fastest CPU. */
double capacity_of(int cpu)
{
	return board->cpus[cpu].capacity;
}

static double modelled_speed(int cpu, uint64_t now)
{
	/* A job that is between two rounds has not left its CPU. */
	for (int other = 0; other < board->nr_cpus; other++)
		if (other != cpu && core_of(other) == core_of(cpu) &&
		    load(board->cpus[other].busy_until) + REFILL_NS > now)
			return capacity_of(cpu) * SMT_SPEED;

	return capacity_of(cpu);
}

static int fastest_first(const void *a, const void *b)
{
	return (*(double *)a < *(double *)b) - (*(double *)a > *(double *)b);
}

/* The mean speed of the CPUs that @nr jobs use at best, on a machine with up to two-way SMT. */
double jobs_best_speed(int nr)
{
	double adds[CPU_SETSIZE] = {}, sum = 0;
	cpu_set_t cpus;

	if (!jobs_modelled() || !nr)
		return 1;

	sched_getaffinity(0, sizeof(cpus), &cpus);
	for (int cpu = 0; cpu < board->nr_cpus; cpu++)
		if (CPU_ISSET(cpu, &cpus))
			adds[cpu] = capacity_of(cpu) *
				    (core_of(cpu) == cpu ? 1 : 2 * SMT_SPEED - 1);
	qsort(adds, board->nr_cpus, sizeof(*adds), fastest_first);

	nr = nr < topo.nr_cpus ? nr : topo.nr_cpus;
	for (int i = 0; i < nr; i++)
		sum += adds[i];

	return sum / nr;
}

/* Use up to @ns of CPU time. A modelled round ends early if the job is to be moved. */
static void burn(struct area *area, uint64_t ns)
{
	if (!jobs_modelled()) {
		area_update(area, ns / UPDATE_NS + 1);
		return;
	}

	if (ioctl(halt_fd, 0, (unsigned long)ns))
		err(1, "$SCHED_AFFINE_HALT");
	area_touch(area, TOUCH_PAGES);
}

/* Use about @us of CPU time, without counting it for a job. */
void work_for_us(struct area *area, unsigned int us)
{
	uint64_t now = cpu_ns(), end = now + us * 1000ULL;

	/* A modelled round ends at any preemption, as by the timer threads of PREEMPT_RT. */
	do {
		burn(area, end - now);
	} while (jobs_modelled() && (now = cpu_ns()) < end);
}

/* Be busy for @ms of wall time, without counting it for a job. */
void work_for_ms(struct area *area, unsigned int ms)
{
	for (uint64_t end = now_ns() + ms * MSEC; now_ns() < end;)
		burn(area, jobs_modelled() ? ROUND_NS : ROUND_NS / 8);
}

/* Do @work_ns of work, or go on until stopped if that is 0. */
void job_work(struct job *job, struct area *area, uint64_t work_ns)
{
	struct usage *usage = &jobs[job->spec.owner ?: job - jobs].usage;
	uint64_t before = cpu_ns();
	double done = 0;

	for (unsigned int round = 1; !load(job->stop) && (!work_ns || done < work_ns); round++) {
		uint64_t ns = work_ns && work_ns - done < ROUND_NS ? work_ns - done + 1 : ROUND_NS;
		uint64_t start = now_ns(), used;
		unsigned int cpu, node;
		double local, speed;

		getcpu(&cpu, &node);
		if ((int)cpu != job->last_cpu) {
			job->last_cpu = cpu;
			add(usage->moves, 1);
			done -= jobs_modelled() ? REFILL_NS : 0;
		}

		speed = jobs_modelled() ? modelled_speed(cpu, start) : 1;
		store(board->cpus[cpu].busy_until, start + ns);
		burn(area, ns);
		store(board->cpus[cpu].busy_until, now_ns());
		if (round % LOCATE_ROUNDS == 0)
			add(usage->pages_moved, area_locate(area));

		used = cpu_ns() - before;
		before += used;
		local = (double)area->on_node[node % MAX_NODES] / AREA_PROBES;
		speed /= local + board->remote_cost * (1 - local);
		done += jobs_modelled() ? used * speed : ns;

		add(usage->cpu_ns, used);
		add(usage->local_ns, used * local);
		add(usage->big_ns, capacity_of(cpu) == 1 ? used : 0);
		add(usage->node_ns[node % MAX_NODES], used);
		timeline_add(true, start, start + used);
	}
}

static void bind_to_node(int node)
{
	unsigned long mask = 1UL << node;

	read_topology();
	if (pin_to_node(0, node) || syscall(SYS_set_mempolicy, MPOL_BIND, &mask, MAX_NODES + 1))
		err(1, "binding to node %d", node);
}

static void move_to_next_node(void)
{
	unsigned long from = 1UL << current_node(), to;
	int i = 0;

	read_topology();
	while (i < topo.nr_nodes && !(from >> topo.node[i++] & 1))
		;

	to = 1UL << topo.node[i % topo.nr_nodes];
	if (syscall(SYS_migrate_pages, 0, MAX_NODES + 1, &from, &to) < 0)
		err(1, "migrate_pages");
}

/* Make the calling task @job, set up as its spec says. */
void job_enter(struct job *job)
{
	struct job_spec *spec = &job->spec;

	if (spec->cgroup[0] && write_file("0", "%s/cgroup.procs", spec->cgroup))
		err(1, "%s", spec->cgroup);
	if (spec->pin && pin(0, spec->cpu))
		err(1, "pinning to CPU %d", spec->cpu);
	if (spec->bind)
		bind_to_node(spec->node);
	if (spec->nice && setpriority(PRIO_PROCESS, 0, spec->nice))
		err(1, "nice %d", spec->nice);
	if (spec->set_policy && set_policy(0, spec->policy, spec->nice))
		err(1, "policy %d", spec->policy);
	if (spec->set_home && set_home(0, spec->home, spec->home_flags))
		err(1, "home %d", spec->home);

	job->first_node = current_node();
	job->last_cpu = sched_getcpu();
	job->last_home = home_of(0);
	store(job->tid, gettid());
}

void job_leave(struct job *job)
{
	job->last_home = home_of(0);
	store(job->end_ns, now_ns());
}

static void *job_main(void *arg)
{
	struct job *job = arg;
	uint64_t work_ns = job->spec.work_ns, setup_ns;
	struct area area;

	job_enter(job);
	if (job->spec.file[0])
		area_map_file(&area, job->spec.file);
	else
		area_create(&area, job->spec.bytes ?: DEFAULT_BYTES);
	if (job->spec.displace)
		move_to_next_node();
	store(job->ready, 1);

	/* In the model, starting up is part of the work. */
	setup_ns = cpu_ns();
	timeline_add(true, now_ns() - setup_ns, now_ns());
	if (work_ns && jobs_modelled())
		work_ns = work_ns > setup_ns ? work_ns - setup_ns : 1;

	job_work(job, &area, work_ns);
	job_leave(job);
	timeline_runnable(job->start_ns, job->end_ns);

	if (!job->spec.file[0] && !area_intact(&area))
		errx(1, "the memory of job %td is corrupt", job - jobs);

	area_free(&area);
	return NULL;
}

struct job *job_new(const struct job_spec *spec)
{
	int index = add(board->nr_jobs, 1);

	if (index >= MAX_JOBS)
		errx(1, "more than %d jobs", MAX_JOBS - 1);

	jobs[index] = (struct job){ .spec = *spec, .start_ns = now_ns() };
	return &jobs[index];
}

/* Start @job, which may have run before. Returns its pid, or 0 for a thread. */
pid_t job_launch(struct job *job)
{
	char fd[16], index[24];
	pid_t pid;

	job->start_ns = now_ns();
	job->end_ns = 0;

	if (job->spec.start == BY_THREAD) {
		errno = pthread_create(&threads[job - jobs], NULL, job_main, job);
		if (errno)
			err(1, "pthread_create");
		return 0;
	}

	pid = fork();
	if (pid < 0)
		err(1, "fork");
	if (pid) {
		store(job->tid, pid);
		return pid;
	}

	if (job->spec.start == BY_FORK)
		_exit(!!job_main(job));

	snprintf(fd, sizeof(fd), "%d", board_fd);
	snprintf(index, sizeof(index), "%td", job - jobs);
	execl("/proc/self/exe", "job", "--job", fd, index, NULL);
	err(1, "exec");
}

struct job *job_start(const struct job_spec *spec)
{
	struct job *job = job_new(spec);

	job_launch(job);
	return job;
}

void jobs_start(int nr, const struct job_spec *spec)
{
	while (nr--)
		job_start(spec);
}

/* Wait until all jobs have touched their memory. */
void jobs_wait_ready(void)
{
	for_each_job(job)
		while (!load(job->ready))
			sleep_ms(5);
}

/* Wait for @job, which the caller started, to end. */
void job_wait(struct job *job)
{
	int status;

	if (job->spec.start == BY_THREAD) {
		pthread_join(threads[job - jobs], NULL);
		return;
	}

	status = wait_for(job->tid);
	if (status)
		errx(1, "job %td ended with status %d", job - jobs, status);
}

void job_stop(struct job *job)
{
	if (!load(job->stop)) {
		store(job->stop, 1);
		job_wait(job);
	}
}

/* End all jobs, which the caller started, and forget them. */
void jobs_stop(void)
{
	for_each_job(job)
		add(job->stop, 2);

	for_each_job(job)
		if (load(job->stop) == 2)
			job_wait(job);

	jobs_reset();
}

void jobs_reset(void)
{
	store(board->nr_jobs, 0);
	board->timeline_ns = 0;
}

void jobs_mark(void)
{
	for_each_job(job)
		job->mark = job->usage;
}

/* Let the jobs run for @ms, which job_usage() then reports on. */
void jobs_measure(unsigned int ms)
{
	jobs_mark();
	sleep_ms(ms);
}

static void usage_add(struct usage *sum, const struct job *job)
{
	sum->cpu_ns += job->usage.cpu_ns - job->mark.cpu_ns;
	sum->local_ns += job->usage.local_ns - job->mark.local_ns;
	sum->big_ns += job->usage.big_ns - job->mark.big_ns;
	sum->moves += job->usage.moves - job->mark.moves;
	sum->pages_moved += job->usage.pages_moved - job->mark.pages_moved;

	for (int node = 0; node < MAX_NODES; node++)
		sum->node_ns[node] += job->usage.node_ns[node] - job->mark.node_ns[node];
}

/* The usage of @job since the last jobs_mark(). */
struct usage job_usage(const struct job *job)
{
	struct usage sum = {};

	usage_add(&sum, job);
	return sum;
}

struct usage jobs_usage(void)
{
	struct usage sum = {};

	for_each_job(job)
		usage_add(&sum, job);
	return sum;
}

int main_node(const struct usage *usage)
{
	int best = 0;

	for (int node = 1; node < MAX_NODES; node++)
		if (usage->node_ns[node] > usage->node_ns[best])
			best = node;

	return best;
}

/* Call this first in main(). In a process that was exec'd as a job, it does not return. */
void jobs_init(int argc, char **argv)
{
	bool is_job = argc == 4 && !strcmp(argv[1], "--job");
	const char *halt = getenv("SCHED_AFFINE_HALT");

	if (halt && *halt) {
		halt_fd = open(halt, O_RDONLY | O_CLOEXEC);
		if (halt_fd < 0)
			err(1, "%s", halt);
	}

	board_fd = is_job ? atoi(argv[2]) : memfd_create("jobs", 0);
	if (board_fd < 0 || (!is_job && ftruncate(board_fd, sizeof(*board))))
		err(1, "memfd");

	board = mmap(NULL, sizeof(*board), PROT_READ | PROT_WRITE, MAP_SHARED, board_fd, 0);
	if (board == MAP_FAILED)
		err(1, "mmap");
	jobs = board->jobs;

	if (is_job)
		_exit(!!job_main(&jobs[atoi(argv[3])]));

	board->remote_cost = 1.3;
	read_cpus();
	read_topology();
}
