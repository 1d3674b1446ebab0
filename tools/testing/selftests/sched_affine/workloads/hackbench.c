// SPDX-License-Identifier: GPL-2.0
/*
 * In the shape of hackbench: groups of forked tasks, in each of which every sender
 * writes to every receiver. A message says on which node it was sent.
 */
#include <pthread.h>
#include <sys/socket.h>

#include "workloads.h"

#define MESSAGE_BYTES	100

struct totals {
	uint64_t messages;
	uint64_t same_node;
};

struct member {
	const struct params *params;
	struct totals *totals;
	struct job *job;
	int (*sockets)[2];
	int index;
	int start_fd;
	pthread_t thread;
};

static void send_all(struct member *member)
{
	char message[MESSAGE_BYTES] = {};

	for (int step = 0; step < member->params->steps; step++) {
		for (int i = 0; i < member->params->width; i++) {
			message[0] = current_node();
			if (write(member->sockets[i][1], message, MESSAGE_BYTES) != MESSAGE_BYTES)
				err(1, "write");
		}
	}
}

static void receive_all(struct member *member)
{
	uint64_t expected = (uint64_t)member->params->steps * member->params->width, same = 0;
	char message[MESSAGE_BYTES];

	for (uint64_t i = 0; i < expected; i++) {
		if (recv(member->sockets[member->index][0], message, sizeof(message),
			 MSG_WAITALL) != sizeof(message))
			err(1, "recv");
		same += message[0] == current_node();
	}

	__atomic_add_fetch(&member->totals->messages, expected, __ATOMIC_RELAXED);
	__atomic_add_fetch(&member->totals->same_node, same, __ATOMIC_RELAXED);
}

static void *member_main(void *arg)
{
	struct member *member = arg;
	char go;

	job_enter(member->job);
	if (read(member->start_fd, &go, 1) != 1)
		err(1, "read");

	if (member->index < member->params->width)
		receive_all(member);
	else
		send_all(member);

	job_leave(member->job);
	return NULL;
}

static void start_member(struct member *member)
{
	pid_t pid;

	if (member->params->threads) {
		errno = pthread_create(&member->thread, NULL, member_main, member);
		if (errno)
			err(1, "pthread_create");
		return;
	}

	pid = fork();
	if (pid < 0)
		err(1, "fork");
	if (!pid)
		_exit(!!member_main(member));
}

void run_hackbench(const struct params *params, struct result *result)
{
	int width = params->width, nr = params->jobs * 2 * width;
	struct totals *totals = shared_alloc(sizeof(*totals));
	int sockets[params->jobs * width][2], start[2];
	struct member members[nr];
	uint64_t start_ns;

	if (pipe(start))
		err(1, "pipe");
	for (int i = 0; i < params->jobs * width; i++)
		if (socketpair(AF_UNIX, SOCK_STREAM, 0, sockets[i]))
			err(1, "socketpair");

	for (int i = 0; i < nr; i++) {
		members[i] = (struct member){
			.params = params,
			.totals = totals,
			.job = job_new(&(struct job_spec){}),
			.sockets = &sockets[i / (2 * width) * width],
			.index = i % (2 * width),
			.start_fd = start[0],
		};
		start_member(&members[i]);
	}

	start_ns = now_ns();
	for (int i = 0; i < nr; i++)
		if (write(start[1], "", 1) != 1)
			err(1, "write");

	for (int i = 0; i < nr; i++)
		if (params->threads ? pthread_join(members[i].thread, NULL) : wait_for(-1))
			errx(1, "a member of a group failed");

	report(result, "time_s", (now_ns() - start_ns) / 1e9);
	report(result, "same_node_pct", percent(totals->same_node, totals->messages));

	for (int i = 0; i < params->jobs * width; i++) {
		close(sockets[i][0]);
		close(sockets[i][1]);
	}
	close(start[0]);
	close(start[1]);
}
