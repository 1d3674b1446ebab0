# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2154
# The cases of run-case that have no server.

# A job lasts from the creation of its output file to the last write.
start_xz() {
	local i

	for ((i = 0; i < $1; i++)); do
		start $i xz -1 -c input >$i.xz
	done
}

# xz JOBS KIB
case_xz() {
	head -c "$2"K /data/text >input
	measure start_xz "$1"
	# shellcheck disable=SC2046
	report job_times $(stat -c '%.9W %.9Y' ./*.xz)
}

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

start_hackbench() {
	local i

	for ((i = 0; i < $1; i++)); do
		start $i hackbench "${@:2}"
	done
}

# hackbench INSTANCES OPTION...: its exit status does not show that a worker has failed.
case_hackbench() {
	measure start_hackbench "$@"
	! grep -qvE '^(Running in|Each sender|Time:)' log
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

	# libgomp waits for 300,000 PAUSEs before it sleeps, and one takes 20 times too long here.
	export GOMP_SPINCOUNT=15000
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
			-np 2 dgpart 4 grid.grf $i.map
	done
}

# mpi SIDE: four jobs of PT-Scotch partition a square grid, each with two ranks.
case_mpi() {
	gmk_m2 "$1" "$1" grid.grf
	export OMPI_MCA_mca_base_component_path=/data/mpi HWLOC_PLUGINS_PATH=/none PMIX_MCA_gds=hash

	# With more threads, each rank would bind them to the first CPUs that it may use.
	export SCOTCH_PTHREAD_NUMBER=1
	measure start_mpi
}
