# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2154
# The cases of run-case that have a server. It is started anew for each run, and before the clock.

# start_pgbench CLIENTS TRANSACTIONS UNIT...
start_pgbench() {
	local i=0 unit

	for unit in "${@:3}"; do
		start "$unit" pgbench -p $((5432 + i++)) -S --no-vacuum -c "$1" -j "$1" -t "$2"
	done
}

# postgres tcp|unix CLIENTS TRANSACTIONS [INSTANCES]: if pinned, each server and its pgbench
# share one pool where that has a CPU for each client.
case_postgres() {
	local i units=()

	export PGUSER=root PGDATABASE=postgres PGHOST=127.0.0.1 PGSSLMODE=disable PGGSSENCMODE=disable
	[ "$1" = tcp ] || PGHOST=$PWD

	for ((i = 0; i < ${4:-1}; i++)); do
		(($2 * pools > cpus)) && units[i]=wide || units[i]=$i
		(place "${units[i]}" cp -a /data/postgres "$i")
		serve "${units[i]}" setpriv --reuid 65534 --regid 65534 --clear-groups \
			postgres -D "$i" -p $((5432 + i)) -k "$PWD" -F --shared-buffers=32MB
		ready grep -q ^ready "$i/postmaster.pid"
	done
	measure start_pgbench "$2" "$3" "${units[@]}"

	# Connecting takes as long as the transactions, so the time is pgbench's own, which omits it.
	report time_s "$(mawk -v count=$(($2 * $3)) \
		'/^tps/ && count / $3 > time { time = count / $3 } END { print time }' log)"
}

# start_crowded MIB PASSES
start_crowded() {
	local i stat

	start 0 memfd "$1" memhog -f/proc/self/fd/9 -r"$2" "$1m"
	sleep 0.5
	read -ra stat <"/proc/$!/stat"

	for ((i = 0; i < cpus / pools; i++)); do
		taskset -c "${pool_cpus[stat[38] * pools / cpus]}" \
			sh -c 'trap "exit 0" TERM; while :; do :; done' &
		servers+=($!)
	done
}

# memfd MIB PASSES: memhog writes to a memfd. Then a busy loop for each CPU is bound to its pool.
case_memfd() {
	measure start_crowded "$1" "$2"
}

serve_redis() {
	serve "$1" redis-server --port $((7000 + $1)) --bind 127.0.0.1 --save ''
}

# start_redis_client NUMBER CONNECTIONS REQUESTS
start_redis_client() {
	start "$1" redis-benchmark -p $((7000 + $1)) -c "$2" -n "$3" -r 10000 -t set --csv >"$1.csv"
}

start_redis_clients() {
	local i

	for i in 0 1 2 3; do
		start_redis_client $i 16 "$1"
	done
}

# redis REQUESTS: four servers, each with a client.
case_redis() {
	local i

	for i in 0 1 2 3; do
		serve_redis $i
		ready redis-cli -p $((7000 + i)) ping
	done
	measure start_redis_clients "$1"
}

start_mix() {
	start_xz "$cpus"
	start_redis_client 0 4 "$1"
}

# mix REQUESTS KIB: Redis and its client, beside an xz job for each CPU.
case_mix() {
	head -c "$2"K /data/text >input
	serve_redis 0
	ready redis-cli -p 7000 ping
	measure start_mix "$1"
	report p99_ms "$(tail -n 1 0.csv | cut -d , -f 7 | tr -d '"')"
}
