# SPDX-License-Identifier: GPL-2.0

# For the reasons given in the parent directory.
KCOV_INSTRUMENT := n
ifndef CONFIG_SCHED_AFFINE_DEBUG
KCSAN_SANITIZE := n
KCSAN_INSTRUMENT_BARRIERS := y
endif

obj-y += class.o
obj-y += attr.o
obj-y += home.o
obj-y += pool.o
obj-y += sysctl.o
obj-y += decide.o
obj-y += place.o
obj-y += select.o
obj-y += guest.o
obj-y += alloc.o
obj-y += balance.o
obj-y += process.o
obj-y += memory.o
obj-y += rotate.o
obj-y += gather.o
obj-y += stats.o
obj-$(CONFIG_PROC_FS) += proc.o
obj-$(CONFIG_SCHED_AFFINE_DEBUG) += debug.o
obj-$(CONFIG_SCHED_AFFINE_KUNIT_TEST) += decide_test.o
