# SPDX-License-Identifier: GPL-2.0

CFLAGS += -O2 -g -Wall -Wextra -pthread
LDLIBS += -pthread

TEST_GEN_PROGS := $(patsubst %.c,%,$(wildcard *_test.c))
TEST_PROGS := affinectl_test.sh report_test.sh trace_test.sh
TEST_FILES := shell_lib.sh
TEST_GEN_PROGS_EXTENDED := workload example sharers

LOCAL_HDRS := $(wildcard lib/*.h workloads/*.h)
EXTRA_CLEAN = $(OUTPUT)/obj

include ../lib.mk

SHARED := $(patsubst %.c,$(OUTPUT)/obj/%.o,$(wildcard lib/*.c workloads/*.c))

$(OUTPUT)/obj/%.o: %.c $(LOCAL_HDRS)
	$(call msg,CC,,$@)
	$(Q)mkdir -p $(@D) && $(COMPILE.c) $< -o $@

$(TEST_GEN_PROGS) $(OUTPUT)/workload $(OUTPUT)/sharers: $(SHARED)
