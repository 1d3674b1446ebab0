# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2154
# The cases of run-case that have a server. It is started anew for each run, and before the clock.

# postgres tcp|unix CLIENTS TRANSACTIONS: if pinned, the server and pgbench share one pool
# where that has a CPU for each client.
case_postgres() {
	local unit=wide

	(($2 * pools > cpus)) || unit=0
	export PGUSER=root PGDATABASE=postgres PGHOST=127.0.0.1 PGSSLMODE=disable PGGSSENCMODE=disable
	[ "$1" = tcp ] || PGHOST=$PWD

	(place $unit cp -a /data/postgres .)
	serve $unit setpriv --reuid 65534 --regid 65534 --clear-groups \
		postgres -D postgres -k "$PWD" -F --shared-buffers=32MB
	ready grep -q ^ready postgres/postmaster.pid
	measure start $unit pgbench -S --no-vacuum -c "$2" -j "$2" -t "$3"

	# Connecting takes as long as the transactions, so the time is pgbench's own, which omits it.
	report time_s "$(mawk -v count=$(($2 * $3)) '/^tps/ { print count / $3 }' log)"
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
