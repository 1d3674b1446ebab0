# SPDX-License-Identifier: GPL-2.0

TOPOLOGY ?= 4x4
MODE ?= parallel

help:
	@sed -n 's/^## //p' Makefile

## make demo            boot the series, and run jobs under fair and under SCHED_AFFINE
demo:
	@scripts/demo.py

## make test            the tests, in guests; PARTS="..." picks some
test:
	@scripts/test.py $(PARTS)

## make test-full       also the slow ones
test-full:
	@scripts/test.py --full $(PARTS)

## make shell           a prompt in a guest; TOPOLOGY=2x16 MODE=counted
shell:
	@scripts/guest.py --topology $(TOPOLOGY) --mode $(MODE)

## make kernel          build the guest's kernel
kernel:
	@scripts/build

## make check           drift, checkpatch, sparse, linters, and a build with the option off
check:
	@scripts/check

## make import          make the kernel tree match patches/
## make export          write the kernel tree's commits to patches/
import export:
	@scripts/series $@

## make apply TREE=DIR  commit the series to your own kernel tree
apply:
	@scripts/series apply "$(TREE)"

## KERNEL_SRC=DIR or TARBALL uses a copy of your own kernel source, not Debian's.
.PHONY: help demo test test-full shell kernel check import export apply
