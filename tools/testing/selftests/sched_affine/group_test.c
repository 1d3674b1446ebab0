// SPDX-License-Identifier: GPL-2.0
/*
 * Which tasks end up together: wakeup partners, threads, and declared groups.
 */
#include <net/if.h>
#include <netinet/in.h>
#include <pthread.h>
#include <sys/ioctl.h>

#include "fixture.h"
#include "workloads/workloads.h"

AFFINE_FIXTURE(group, need_even_nodes(2, 2));

/* The threads are small, and the last to arrive wakes all the others. */
TEST_F(group, barrier_makes_no_partners)
{
	struct params params = { .jobs = topo.nr_cpus, .steps = 40, .work_ms = 20 };
	long long moves = pools_sum("talk_in");
	struct result result = {};

	enter_class();
	run_barrier(&params, &result);
	EXPECT_EQ(pools_sum("talk_in"), moves);
}

static void check_partners(struct params params, int min_pct)
{
	struct result result = {};

	/* After a live child, those that follow are independent jobs, which are spread. */
	enter_class();
	if (!fork())
		sleep_for_ever();
	sleep_ms(300);

	run_hackbench(&params, &result);
	EXPECT_MIN("messages within a node, %", metric(&result, "same_node_pct"), min_pct);
}

TEST_F_COMPARED(group, pair_gathers)
{
	check_partners((struct params){ .jobs = 1, .width = 1, .steps = 500000 }, 90);
}

TEST_F_COMPARED(group, groups_gather)
{
	struct params params = { .jobs = topo.nr_nodes, .width = topo.cores_on[FIRST],
				 .steps = 16000 };

	/* The run includes the time that it takes to gather, and an uneven end. */
	check_partners(params, 75);
}

static pid_t fork_on(int node)
{
	pid_t pid;

	pin_to_node(0, node);
	pid = fork();
	unpin(0);
	return pid;
}

/* As "cat | gzip". The reader never sleeps, and its wakeups bring the writer to its node. */
TEST_F(group, busy_reader_stays_when_its_writer_comes)
{
	int *writer_node = shared_alloc(sizeof(*writer_node));
	size_t size = getpagesize();
	char *page = calloc(1, size);
	struct area area;
	pid_t reader;
	int fds[2];

	if (node_distance(FIRST, topo.node[1]) > 30)
		skip("needs nodes that wakeups may cross");

	EXPECT_FALSE(pipe(fds));
	enter_class();

	if (!fork_on(topo.node[1])) {
		while (write(fds[1], page, size) > 0)
			*writer_node = current_node();
		_exit(1);
	}
	sleep_ms(300);

	reader = fork_on(FIRST);
	if (!reader) {
		area_create(&area, MIB / 4);
		while (read(fds[0], page, size) > 0)
			work_for_ms(&area, 2);
		_exit(1);
	}
	sleep_ms(1000);

	EXPECT_EQ(task_stat(reader, "home_changes"), 0);
	EXPECT_EQ(*writer_node, FIRST);
}

/* A client and a server that exchange requests through loopback TCP. */
struct pair {
	int client_fd;
	int server_fd;
	pid_t client;
	pid_t server;
	long requests;
	long same_node;
};

static void use_private_loopback(void)
{
	struct ifreq request = { .ifr_name = "lo", .ifr_flags = IFF_UP };

	need_root();
	if (unshare(CLONE_NEWNET) || ioctl(socket(AF_INET, SOCK_DGRAM, 0), SIOCSIFFLAGS, &request))
		skip("needs CONFIG_INET and CONFIG_NET_NS");
}

static void connect_pair(struct pair *pair)
{
	struct sockaddr_in addr = { .sin_family = AF_INET, .sin_addr = { htonl(INADDR_LOOPBACK) } };
	int listener = socket(AF_INET, SOCK_STREAM, 0);
	socklen_t size = sizeof(addr);

	pair->client_fd = socket(AF_INET, SOCK_STREAM, 0);
	if (bind(listener, (void *)&addr, size) || listen(listener, 1) ||
	    getsockname(listener, (void *)&addr, &size) ||
	    connect(pair->client_fd, (void *)&addr, size))
		err(1, "loopback");
	pair->server_fd = accept(listener, NULL, NULL);
	close(listener);
}

static void start_server(struct pair *pair, size_t bytes)
{
	pid_t pid = fork();
	struct area area;
	char node;

	if (pid) {
		pair->server = pid;
		return;
	}

	area_create(&area, bytes);
	while (read(pair->server_fd, &node, 1) == 1) {
		pair->requests++;
		pair->same_node += node == current_node();
		work_for_us(&area, 300);
		if (write(pair->server_fd, &node, 1) != 1)
			break;
	}
	_exit(1);
}

static void *client_main(void *arg)
{
	struct pair *pair = arg;
	struct area area;
	char node;

	pair->client = gettid();
	area_create(&area, pair->client == getpid() ? 3 * MIB : MIB / 16);
	do {
		work_for_us(&area, 200);
		node = current_node();
	} while (write(pair->client_fd, &node, 1) == 1 && read(pair->client_fd, &node, 1) == 1);
	_exit(1);
}

static void check_pairs(struct pair *pairs, int nr)
{
	long requests = 0, same_node = 0;
	int met = 0;

	sleep_ms(1000);
	for (int i = 0; i < nr; i++) {
		requests += pairs[i].requests;
		same_node += pairs[i].same_node;
		met += home_of(pairs[i].client) == home_of(pairs[i].server);
	}

	EXPECT_MIN("requests within a node, %", percent(same_node, requests), 90);
	EXPECT_MIN("pairs with one home, %", percent(met, nr), 90);
}

TEST_F_COMPARED(group, tcp_clients_go_to_their_servers)
{
	struct pair *pairs = shared_alloc(topo.nr_nodes * sizeof(*pairs));

	use_private_loopback();
	enter_class();

	for (int i = 0; i < topo.nr_nodes; i++) {
		connect_pair(&pairs[i]);
		start_server(&pairs[i], 32 * MIB);
	}
	sleep_ms(500);

	/* Each client starts on another node than its server. */
	for (int i = 0; i < topo.nr_nodes; i++) {
		if (!fork_on(topo.node[home_of(pairs[i].server) == FIRST]))
			client_main(&pairs[i]);
	}

	check_pairs(pairs, topo.nr_nodes);
	for (int i = 0; i < topo.nr_nodes; i++)
		EXPECT_EQ(task_stat(pairs[i].server, "home_changes"), 0);
}

/* On CPUs of their own, since tasks that take turns on one seldom leave its runqueue. */
TEST_F(group, tcp_partners_become_one_group)
{
	struct pair *pair = shared_alloc(sizeof(*pair));
	cpu_set_t half[2] = {}, cpus;

	need_even_nodes(2, 4);
	use_private_loopback();
	connect_pair(pair);

	node_cpuset(FIRST, &cpus);
	for (int cpu = 0, nr = 0; cpu < CPU_SETSIZE; cpu++)
		if (CPU_ISSET(cpu, &cpus))
			CPU_SET(cpu, &half[nr++ % 2]);

	start_server(pair, MIB);
	if (!fork())
		client_main(pair);
	WAIT_FOR(pair->requests, 1000);

	for (int i = 0; i < 2; i++) {
		pid_t pid = i ? pair->client : pair->server;

		EXPECT_FALSE(sched_setaffinity(pid, sizeof(cpus), &half[i]));
		EXPECT_EQ(set_home(pid, FIRST, 0), 0);
	}

	EXPECT_IN_TIME("they are",
		       WAIT_FOR(task_stat(pair->client, "group") ==
				task_stat(pair->server, "group"), 1000));
}

/* As pgbench and PostgreSQL: together they are too large for a node. */
TEST_F_COMPARED(group, client_threads_stay_with_their_backends)
{
	struct pair *pairs = shared_alloc(topo.nr_cpus * sizeof(*pairs));
	pthread_t thread;

	use_private_loopback();
	enter_class();

	for (int i = 0; i < topo.nr_cpus; i++) {
		connect_pair(&pairs[i]);
		start_server(&pairs[i], 3 * MIB);
	}
	sleep_ms(500);
	for (int i = 0; i < topo.nr_cpus; i++)
		pthread_create(&thread, NULL, client_main, &pairs[i]);

	check_pairs(pairs, topo.nr_cpus);
}

#define COLLECTORS	8

static pthread_barrier_t collection;

static void *collector_main(void *heap)
{
	struct area area = *(struct area *)heap;

	for (unsigned int seed = gettid(); ; ) {
		pthread_barrier_wait(&collection);
		area.next_page = rand_r(&seed) % area.pages;
		work_for_ms(&area, 40);
		pthread_barrier_wait(&collection);
	}
	return NULL;
}

static void mutate_and_collect(struct area *heap, int collections)
{
	while (collections--) {
		work_for_ms(heap, 400);
		pthread_barrier_wait(&collection);
		pthread_barrier_wait(&collection);
	}
}

/* As a JVM: the collectors are started first, and are too many for a node. */
TEST_F_COMPARED(group, collector_threads_do_not_split_a_process)
{
	long long pages, homed;
	struct area heap;
	pthread_t thread;

	for (int i = 0; i < topo.nr_nodes; i++)
		if (node_meminfo_kb(topo.node[i], "MemFree") < 480 * 1024)
			skip("needs room for the heap on each node");

	set_numa_balancing(1);
	enter_class();
	homed = pools_sum("homed_tasks");

	area_reserve(&heap, 400 * MIB, false);
	pthread_barrier_init(&collection, NULL, COLLECTORS + 1);
	for (int i = 0; i < COLLECTORS; i++)
		pthread_create(&thread, NULL, collector_main, &heap);
	area_fill(&heap);
	mutate_and_collect(&heap, 2);

	pages = vmstat("pgmigrate_success");
	mutate_and_collect(&heap, 10);
	EXPECT_EQ(pool_stat(home_of(0), "homed_tasks"), homed + COLLECTORS);
	EXPECT_MIN("its memory at home, %", area_share(&heap, home_of(0)), 90);
	EXPECT_MAX("pages moved in 10 collections", vmstat("pgmigrate_success") - pages, 100);
}

static int in_group_of(pid_t tid)
{
	int nr = 0;

	for_each_job(job)
		nr += !job->stop && task_stat(job->tid, "group") == task_stat(tid, "group");
	return nr;
}

TEST_F(group, threads_are_one_group_and_jobs_are_not)
{
	need_even_nodes(2, 3);
	enter_class();
	jobs_start(2, &(struct job_spec){ .start = BY_THREAD });
	jobs_start(2, &(struct job_spec){});
	jobs_wait_ready();
	sleep_ms(300);

	EXPECT_EQ(in_group_of(0), 2);
	EXPECT_EQ(in_group_of(jobs[3].tid), 1);
	EXPECT_EQ(in_group_of(jobs[4].tid), 1);
}

TEST_F(group, declared_group_moves_whole)
{
	int home, nr = topo.cores_on[FIRST] - 1;

	need_even_nodes(2, 3);
	EXPECT_EQ(set_home(0, -1, HOME_TOGETHER), 0);
	home = home_of(0);
	jobs_start(nr, &(struct job_spec){});
	jobs_wait_ready();
	sleep_ms(300);
	EXPECT_EQ(homed_on(home), nr);

	jobs_start_fixed(topo.cpus_on[home] - 1, home);
	EXPECT_IN_TIME("it moves", WAIT_FOR(home_of(0) != home, 3000));
	sleep_ms(500);
	EXPECT_EQ(homed_on(home_of(0)), nr);
	EXPECT_EQ(in_group_of(0), nr);
}

TEST_F(group, declared_thread_is_not_united_with_its_process)
{
	struct job *child;

	enter_class();
	job_start(&(struct job_spec){ .start = BY_THREAD });
	EXPECT_EQ(set_home(0, -1, HOME_TOGETHER), 0);
	child = job_start(&(struct job_spec){});
	jobs_wait_ready();
	sleep_ms(2000);

	EXPECT_EQ(task_stat(0, "group"), task_stat(child->tid, "group"));
}

TEST_F(group, declared_group_splits_and_reunites)
{
	int kept = 0;

	EXPECT_EQ(set_home(0, -1, HOME_TOGETHER), 0);
	jobs_settle(topo.nr_cpus, &hog);
	EXPECT_TRUE(homes_are_even());

	for_each_job(job)
		if (home_of(job->tid) == home_of(0) || ++kept > 2)
			job_stop(job);
	EXPECT_IN_TIME("the rest are back", WAIT_FOR(in_group_of(0) == 2, 2000));
}
