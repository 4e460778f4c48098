#!/bin/sh
# Cancels an order, shows its events as they happen, and prints the result.
#   DESKHAND_URL=http://127.0.0.1:8420 DESKHAND_API_KEY=... ./cancel_order.sh 12001
set -eu
order=$1
case $order in *[!0-9]* | "") echo "Give the order's number." >&2; exit 2 ;; esac

api() {
  path=$1
  shift
  curl --silent --show-error --fail-with-body --no-buffer \
    --header "Authorization: Bearer $DESKHAND_API_KEY" "$@" "$DESKHAND_URL$path"
}

# The key is the run's id. Sending this again cancels nothing twice.
api /runs --header "Idempotency-Key: cancel-$order" --data "{\"directive\": \"Cancel order $order\"}" >&2
echo >&2
api "/runs/cancel-$order/stream" >&2
api "/runs/cancel-$order"
