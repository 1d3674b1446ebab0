# SPDX-License-Identifier: GPL-2.0

CFLAGS += -O2 -g -Wall -pthread
LDLIBS += -pthread

TEST_GEN_PROGS := $(patsubst %.c,%,$(wildcard *_test.c))
TEST_GEN_PROGS_EXTENDED += example
TEST_GEN_PROGS_EXTENDED += workload
TEST_GEN_PROGS_EXTENDED += sharers
TEST_PROGS := $(wildcard *_test.sh)
TEST_FILES := shell_lib.sh
TEST_GEN_FILES := affinectl

LOCAL_HDRS := $(wildcard *.h */*.h)
EXTRA_CLEAN = $(OUTPUT)/obj

include ../lib.mk

SHARED := $(patsubst %.c,$(OUTPUT)/obj/%.o,$(wildcard lib/*.c workloads/*.c))

$(OUTPUT)/obj/%.o: %.c $(LOCAL_HDRS)
	$(call msg,CC,,$@)
	$(Q)mkdir -p $(@D) && $(COMPILE.c) $< -o $@

$(TEST_GEN_PROGS): $(SHARED)
$(OUTPUT)/torture_test: $(OUTPUT)/obj/torture/worker.o
$(OUTPUT)/workload: $(filter-out %/scenario.o %/settings.o,$(SHARED))
$(OUTPUT)/sharers: $(filter-out %/scenario.o %/settings.o,$(SHARED))

$(OUTPUT)/affinectl: $(wildcard $(top_srcdir)/tools/sched/affinectl/*.[ch])
	$(Q)$(MAKE) -C $(<D) O=$(abspath $(OUTPUT)) CC="$(CC)" LDFLAGS="$(LDFLAGS)"
