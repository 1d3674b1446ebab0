// SPDX-License-Identifier: GPL-2.0
/*
 * Print the timed guest's clock, the emulator's counters, the pages migrated
 * and the KiB read from disk on one line. Each only grows, so a run is the
 * difference between two such lines.
 */
#include <cpuid.h>
#include <err.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#define TIMED_CPUID_LEAF 0x4e554d41

/* In the emulator's order. */
static const char * const names[] = {
	"l3", "peer", "other_l3", "local_ram", "other_node", "remote_ram",
	"insns", "busy", "queued",
};

#define NR_COUNTERS (sizeof(names) / sizeof(*(names)))

static unsigned long counter(unsigned int number)
{
	unsigned int low, high, ebx, ecx;

	__cpuid_count(TIMED_CPUID_LEAF, number, low, ebx, ecx, high);
	return (unsigned long)high << 32 | low;
}

static void print_vmstat(void)
{
	FILE *vmstat = fopen("/proc/vmstat", "r");
	unsigned long value;
	char line[128];

	if (!vmstat)
		err(1, "/proc/vmstat");
	while (fgets(line, sizeof(line), vmstat)) {
		if (sscanf(line, "pgmigrate_success %lu", &value) == 1)
			printf(" pages_moved=%lu", value);
		else if (sscanf(line, "pgpgin %lu", &value) == 1)
			printf(" kib_read=%lu", value);
	}
}

static void print_emulator(void)
{
	struct timespec now;
	unsigned int i;

	clock_gettime(CLOCK_MONOTONIC, &now);
	printf(" ns=%ld", now.tv_sec * 1000000000 + now.tv_nsec);
	for (i = 0; i < NR_COUNTERS; i++)
		printf(" %s=%lu", names[i], counter(i));
}

/* Reading /proc/vmstat takes a while, so it is kept outside the run. */
int main(int argc, char **argv)
{
	if (argc != 2 || (strcmp(argv[1], "before") && strcmp(argv[1], "after")))
		errx(2, "usage: counters before|after");

	printf("%s", argv[1]);
	if (!strcmp(argv[1], "before")) {
		print_vmstat();
		print_emulator();
	} else {
		print_emulator();
		print_vmstat();
	}
	putchar('\n');
	return 0;
}
