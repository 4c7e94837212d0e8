#!/usr/bin/env bash
# The store's certificate check, against a real PostgreSQL at an address that is not loopback.
source .ci/lib.sh
go_offline need postgresql openssl iproute2
cd "$SCRATCH"
ip address add 10.9.0.1/32 dev lo
ip address add 10.9.0.2/32 dev lo
start_postgres
server=$!
port=${POSTGRES_URL##*:}
echo 'host all all 10.9.0.0/24 trust' >>postgres/pg_hba.conf

openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=ca -keyout ca.key -out ca.pem 2>/dev/null
openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=db -CA ca.pem -CAkey ca.key -addext subjectAltName=IP:10.9.0.1 \
    -addext basicConstraints=CA:false -keyout postgres/server.key -out postgres/server.crt 2>/dev/null
chown --reference postgres postgres/server.key

restart() {
    kill -INT "$server"
    wait "$server" || true
    start "${POSTGRES[@]}" -h '*' -c "ssl=$1" 2>>postgres.log
    server=$!
    for _ in $(seq 300); do
        pg_isready -q -d "$POSTGRES_URL" && return
        sleep 0.1
    done
    fail "PostgreSQL did not start again"
}
opens() { expect_exit 0 "$THRONG" runs --store "postgres://postgres@$1:$port/postgres${2:-}"; }
is_refused() {
    if "$THRONG" runs --store "postgres://postgres@$1:$port/postgres${2:-}" >said 2>&1; then
        fail "the certificate of $1 was accepted"
    fi
    grep -q sslmode said || fail "the failure does not name sslmode: $(cat said)"
}

restart off
opens 10.9.0.1

restart on
is_refused 10.9.0.1
is_refused 10.9.0.2 '?sslrootcert=ca.pem'
opens 10.9.0.1 '?sslrootcert=ca.pem'
opens 10.9.0.1 '?sslmode=require'
PGSSLMODE=require opens 10.9.0.1
opens 127.0.0.1
