#!/bin/sh
# Prints the folder with the programs of a PostgreSQL server that has PostGIS, or fails.
for config in $(command -v pg_config) /usr/lib/postgresql/*/bin/pg_config /usr/pgsql-*/bin/pg_config; do
    [ -x "$config" ] && [ -x "$("$config" --bindir)/initdb" ] || continue
    [ -e "$("$config" --sharedir)/extension/postgis.control" ] && exec "$config" --bindir
done 2>/dev/null
exit 1
