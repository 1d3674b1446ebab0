// SPDX-License-Identifier: GPL-2.0
/*
 * What the kernel takes from a task that spins: each lap is timed, and what it takes
 * beyond the quickest is lost. On an emulator whose CPUs share one instruction clock,
 * that is every instruction that any CPU executes for anything else.
 */
#include <fcntl.h>
#include <sys/mman.h>

#include "workloads.h"

#define TRACE_DIR	"/sys/kernel/tracing"
#define LAP_STEPS	300
#define SPARSE_BYTES	(1ULL << 40)
#define SPARSE_STEP	(1ULL << 30)

static double lost_pct(uint64_t ns)
{
	uint64_t start = now_ns(), last = start, quickest = ns, laps = 0;

	while (last - start < ns) {
		uint64_t now;

		for (volatile int i = 0; i < LAP_STEPS; i++)
			;
		now = now_ns();
		if (laps++ && now - last < quickest)
			quickest = now - last;
		last = now;
	}

	return percent(last - start - laps * quickest, last - start);
}

/* The longest time for which the kernel held this task's mmap_lock while it spun. */
static double longest_hold_us(uint64_t ns)
{
	double since = 0, longest = 0;
	char line[512];
	FILE *trace;

	snprintf(line, sizeof(line), "common_pid == %d", getpid());
	if (write_file(line, TRACE_DIR "/events/mmap_lock/filter"))
		err(1, "tracing mmap_lock");

	close(open(TRACE_DIR "/trace", O_WRONLY | O_TRUNC));
	write_file("1", TRACE_DIR "/events/mmap_lock/enable");
	lost_pct(ns);
	write_file("0", TRACE_DIR "/events/mmap_lock/enable");
	write_file("0", TRACE_DIR "/events/mmap_lock/filter");

	trace = fopen(TRACE_DIR "/trace", "r");
	if (!trace)
		err(1, "reading the trace");

	while (fgets(line, sizeof(line), trace)) {
		char *event = strstr(line, ": mmap_lock_"), *stamp = event;

		while (stamp && stamp[-1] != ' ')
			stamp--;

		if (event && strstr(event, "acquire_returned"))
			since = atof(stamp);
		else if (event && strstr(event, "released") && since &&
			 atof(stamp) - since > longest)
			longest = atof(stamp) - since;
	}

	fclose(trace);
	return longest * 1e6;
}

static void map_sparse(void)
{
	char *mem = mmap(NULL, (size_t)SPARSE_BYTES, PROT_READ | PROT_WRITE,
			 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (mem == MAP_FAILED)
		err(1, "mmap of 1 TiB");

	madvise(mem, (size_t)SPARSE_BYTES, MADV_NOHUGEPAGE);
	for (uint64_t at = 0; at < SPARSE_BYTES; at += SPARSE_STEP)
		mem[at] = 1;
}

void run_overhead(const struct params *params, struct result *result)
{
	struct area area;

	start_hogs(params);
	if (params->hogs && set_policy(0, SCHED_FIFO, 0))
		err(1, "SCHED_FIFO");

	if (params->mib)
		area_create(&area, params->mib * MIB);
	if (params->sparse)
		map_sparse();

	report(result, "lost_pct", lost_pct(params->work_ms * MSEC));
	if (!params->hogs)
		report(result, "mmap_lock_us", longest_hold_us(params->work_ms * MSEC));

	set_policy(0, SCHED_OTHER, 0);
	jobs_stop();
}
