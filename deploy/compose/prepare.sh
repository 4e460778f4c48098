#!/bin/sh
# Makes or updates Temporal's tables, or makes its namespace. Either can be run again.
set -eu

sql() { temporal-sql-tool --plugin postgres12 --endpoint postgres --port 5432 --user temporal "$@"; }

case $1 in
  schema)
    for pair in temporal:temporal temporal_visibility:visibility; do
      database=${pair%:*}
      sql --database "$database" create-database
      sql --database "$database" setup-schema --version 0.0
      sql --database "$database" update-schema --schema-dir "/etc/temporal/schema/postgresql/v12/${pair#*:}/versioned"
    done
    ;;
  namespace)
    until temporal operator cluster health; do sleep 1; done
    temporal operator namespace describe --namespace default ||
      temporal operator namespace create --namespace default --retention 72h
    until temporal workflow count --namespace default; do sleep 1; done
    ;;
  *)
    echo "usage: prepare.sh schema|namespace" >&2
    exit 2
    ;;
esac
