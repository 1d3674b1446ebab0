# SPDX-License-Identifier: GPL-2.0

# For the reasons given in the parent directory.
KCOV_INSTRUMENT := n
ifndef CONFIG_SCHED_AFFINE_DEBUG
KCSAN_SANITIZE := n
KCSAN_INSTRUMENT_BARRIERS := y
endif

# Each file uses only those before it.
obj-y += cost.o
obj-y += key.o
obj-y += task.o
obj-y += pool.o
obj-y += stats.o
obj-y += group.o
obj-y += partner.o
obj-y += share.o
obj-y += sample.o
obj-y += memory.o
obj-y += copy.o
obj-y += unite.o
obj-y += alloc.o
obj-y += place.o
obj-y += exchange.o
obj-y += balance.o
obj-y += select.o
obj-y += deficit.o
obj-y += rotate.o
obj-y += swap.o
obj-y += speed.o
obj-y += return.o
obj-y += class.o
obj-y += attr.o
obj-y += all.o
obj-y += sysctl.o
obj-$(CONFIG_PROC_FS) += proc.o
obj-$(CONFIG_SCHED_AFFINE_DEBUG) += debug.o
obj-$(CONFIG_SCHED_AFFINE_KUNIT_TEST) += cost_test.o
