#!/usr/bin/env bash
# Runs a command beside a throw-away PostGIS server on loopback, whose URL is in TILEWORK_TEST_PG and YARDSTICK_PG.
# The server has PostgreSQL's default settings, so that timings on it mean something.
set -euo pipefail

[ $# -gt 0 ] || { echo "usage: $0 COMMAND [ARGUMENT]..." >&2; exit 2; }
programs=$(sh "$(dirname "$0")/postgis-folder.sh") || { echo "PostGIS is not installed: run make test" >&2; exit 1; }
# They are meant for some other server.
unset "${!PG@}"

# Not in TMPDIR, which may be closed to the server's user or too long for a socket's path.
folder=$(mktemp -d /tmp/tilework-postgis.XXXXXX)
password=$(od -An -N12 -tx1 /dev/urandom | tr -d ' \n')
echo "$password" >"$folder/password"

# PostgreSQL refuses to run as root.
as_owner=()
if [ "$(id -u)" = 0 ]; then
    chown -R nobody "$folder"
    as_owner=(setpriv --reuid nobody --regid "$(id -g nobody)" --clear-groups)
fi
server() { (cd "$folder" && ${as_owner[@]+"${as_owner[@]}"} "$programs/$1" -D data "${@:2}" >>"$folder/setup.log" 2>&1); }
give_up() { cat "$folder"/*.log >&2; exit 1; }

trap 'server pg_ctl stop -m immediate || true; rm -rf "$folder"' EXIT
trap 'exit 130' INT TERM HUP

server initdb -U tilework --pwfile password -A scram-sha-256 -E UTF8 --no-locale --no-sync || give_up
for attempt in 1 2 3 4 5 6 7 8; do
    port=$((20000 + RANDOM % 12000))
    server pg_ctl start -l server.log -o "-h 127.0.0.1 -p $port -k $folder" && break
    [ "$attempt" != 8 ] || give_up
done
PGPASSWORD=$password "$programs/psql" -Xq -h 127.0.0.1 -p "$port" -U tilework postgres -c 'CREATE EXTENSION postgis'

export TILEWORK_TEST_PG="postgresql://tilework:$password@127.0.0.1:$port/postgres"
export YARDSTICK_PG=$TILEWORK_TEST_PG
"$@"
