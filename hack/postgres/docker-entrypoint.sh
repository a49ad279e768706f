#!/usr/bin/env bash
# Make the database at the first start, then run the server.
set -euo pipefail

if [[ $1 == -* ]]; then set -- postgres "$@"; fi
if [[ $1 == postgres && ! -s $PGDATA/PG_VERSION ]]; then
  user=${POSTGRES_USER:-postgres}
  database=${POSTGRES_DB:-$user}
  read -ra options <<<"${POSTGRES_INITDB_ARGS:-}"
  initdb --username="$user" --pwfile=<(echo "${POSTGRES_PASSWORD:?}") "${options[@]}"
  echo "listen_addresses = '*'" >>"$PGDATA/postgresql.conf"
  echo "host all all all scram-sha-256" >>"$PGDATA/pg_hba.conf"
  [[ $database == postgres ]] || postgres --single postgres <<<"CREATE DATABASE \"$database\""
fi
exec "$@"
