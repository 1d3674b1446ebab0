# SPDX-License-Identifier: GPL-2.0

TOPOLOGY ?= 4x4
MODE ?= parallel
COSTS_OPTION = $(if $(COSTS),--costs "$(COSTS)")
BENCH_OPTIONS = $(if $(CASE),--case "$(CASE)") $(if $(RUNS),--runs "$(RUNS)") $(COSTS_OPTION)

help:
	@sed -n 's/^## //p' Makefile

## make demo            time unmodified programs under fair and under SCHED_AFFINE
demo:
	@scripts/demo.py

## make test            the tests, in guests; PARTS="..." picks some
test:
	@scripts/test.py $(PARTS)

## make test-full       also the slow ones
test-full:
	@scripts/test.py --full $(PARTS)

## make bench           the headline benchmarks; CASE=text picks others; RUNS=n COSTS=epyc
bench:
	@scripts/bench.py $(BENCH_OPTIONS)

## make bench-full      all benchmarks
bench-full:
	@scripts/bench.py --full $(BENCH_OPTIONS)

## make bench-boot      count the instructions of Debian's boot, with sched_affine=all and off
bench-boot:
	@cd scripts && python3 -m benchmarks.boot

## make compare         time programs on this machine, if it runs the series
compare:
	@scripts/compare

## make shell           a prompt in a guest; TOPOLOGY=2x16 MODE=counted, or MODE=timed COSTS=epyc
shell:
	@scripts/guest.py --topology $(TOPOLOGY) --mode $(MODE) $(COSTS_OPTION)

## make kernel          build the guest's kernel
kernel:
	@scripts/kbuild/build

## make emulator        fetch, verify and build the QEMU of the timed mode
emulator:
	@scripts/vm/emulator

## make check           drift, checkpatch, sparse, kernel-doc and the linters
check:
	@scripts/check

## make import          make the kernel tree match patches/
import:
	@scripts/tree/series import

## make export          write the kernel tree's commits to patches/
export:
	@scripts/tree/series export $(if $(filter-out 0,$(FORCE)),--force)

## make apply TREE=DIR  commit the series to your own kernel tree
apply:
	@scripts/tree/series apply "$(TREE)"

## make flat            the series as one patch, in out/
flat:
	@scripts/tree/series flat

## make mail            the series as mail in out/mail, not sent; V=2 PREV=FOLDER SIGNOFF=1
mail:
	@scripts/tree/mail --version "$(or $(V),1)" $(if $(PREV),--previous "$(PREV)") \
		$(if $(filter-out 0,$(SIGNOFF)),--signoff)

## make rebase ONTO=X   move the series to another release, or to a tarball
rebase:
	@scripts/tree/rebase $(if $(ONTO),"$(ONTO)")

## make deb             packages of the kernel and of affinectl; CONFIG=FILE
deb:
	@scripts/kbuild/deb "$(CONFIG)"

## make install         install affinectl; PREFIX=/usr/local DESTDIR=
install:
	@dir=$$(mktemp -d) && trap 'rm -rf "$$dir"' EXIT && \
	$(MAKE) -C tools/sched/affinectl O="$$dir" install \
		$(if $(DESTDIR),DESTDIR="$(abspath $(DESTDIR))")

# These are written in Python, which may itself be missing.
demo test test-full bench bench-full bench-boot shell: guest-packages
guest-packages:
	@scripts/deps guest

## KERNEL_SRC=DIR or TARBALL uses a copy of your own kernel source, not Debian's.
.PHONY: help demo test test-full bench bench-full bench-boot compare shell kernel emulator check \
	import export apply flat mail rebase deb install guest-packages
