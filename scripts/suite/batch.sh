# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2154
# The cases of run-case that have no server.

# xz reads and writes tmpfs, so the time of its last write is that of its end.
start_xz() {
	local i

	: >began
	for ((i = 0; i < $1; i++)); do
		start $i xz -1 -c input >$i.xz
	done
}

# xz JOBS KIB
case_xz() {
	head -c "$2"K /data/text >input
	measure start_xz "$1"
	# shellcheck disable=SC2046
	report job_times $(stat -c %.9Y began ./*.xz)
}

# Each source is built twice with N=16, as a static and a shared library would have it.
start_make() {
	local i shares=1

	! pinned || shares=$pools
	for ((i = 0; i < shares; i++)); do
		start $i make -C $i -j$((cpus / shares))
	done
}

# make FILES: compile so many of zlib's examples, taking them in turn. If pinned, each pool has
# a make of its own.
case_make() {
	local i shares=1 names=(zpipe fitblk zran gznorm)

	! pinned || shares=$pools
	for ((i = 0; i < $1; i++)); do
		mkdir -p $((i % shares))
		cp "/usr/share/doc/zlib1g-dev/examples/${names[i / pools % ${#names[@]}]}.c" \
			"$((i % shares))/$(printf %03d $i).c"
	done
	for ((i = 0; i < shares; i++)); do
		# shellcheck disable=SC2016
		printf '%s\n' CC=gcc CFLAGS=-I/usr/share/doc/zlib1g-dev/examples \
			'all: $(patsubst %.c,%.o,$(sort $(wildcard *.c)))' >$i/Makefile
	done
	measure start_make
}

start_users() {
	local i

	for ((i = 0; i < $1; i++)); do
		start $i user-script "user$i" "$2"
	done
}

# scripts USERS ROUNDS
case_scripts() {
	measure start_users "$@"
}

# One hackbench cannot be divided among pools, so if pinned each group is a hackbench of its own.
start_hackbench() {
	local i

	if pinned; then
		for i in 0 1 2 3; do
			start $i hackbench --groups 1 "$@"
		done
	else
		start 0 hackbench --groups 4 "$@"
	fi
}

# hackbench OPTION...: four groups.
case_hackbench() {
	measure start_hackbench "$@"
}

start_par2() {
	local i

	for ((i = 0; i < $1; i++)); do
		start "$([ "$1" = 1 ] && echo wide || echo $i)" \
			par2 create -qq -t$((cpus / $1)) -T1 -s32768 -c"$2" -n1 $i.par2 input
	done
}

# openmp JOBS BLOCKS: par2 computes recovery blocks, and the jobs' threads add up to the CPUs.
case_openmp() {
	head -c 1M /data/text >input
	if pinned && [ "$1" = 1 ]; then
		export OMP_PROC_BIND=true
	fi
	measure start_par2 "$@"
}

start_mpi() {
	local i

	for i in 0 1 2 3; do
		mkdir $i
		TMPDIR=$PWD/$i start $i mpirun.openmpi --allow-run-as-root --bind-to none \
			--mca pml ob1 --mca btl self,vader -np $((cpus / 4)) \
			dgpart "$1" /data/grid.grf /dev/null
	done
}

# mpi PARTS: four jobs of PT-Scotch partition a grid, and their ranks add up to the CPUs.
case_mpi() {
	measure start_mpi "$@"
}
