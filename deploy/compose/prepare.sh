#!/bin/sh
# Makes or updates Temporal's tables, or makes its namespace. Either can be run again.
set -eu

sql() { temporal-sql-tool --plugin postgres12 --ep postgres -p 5432 -u temporal "$@"; }

case $1 in
  schema)
    for pair in temporal:temporal temporal_visibility:visibility; do
      database=${pair%:*}
      sql --db "$database" create
      sql --db "$database" setup-schema -v 0.0
      sql --db "$database" update-schema -d "/etc/temporal/schema/postgresql/v12/${pair#*:}/versioned"
    done
    ;;
  namespace)
    until temporal operator cluster health; do sleep 1; done
    temporal operator namespace describe --namespace default ||
      temporal operator namespace create --namespace default --retention 72h
    until temporal workflow count --namespace default; do sleep 1; done
    for name in Site Playbook Path Status; do
      temporal operator search-attribute create --namespace default --type Keyword --name "Deskhand$name"
    done
    ;;
  *)
    echo "usage: prepare.sh schema|namespace" >&2
    exit 2
    ;;
esac
