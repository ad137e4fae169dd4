# Copies a PostgreSQL table, and then lands each change to it as Parquet.
# To try it on a local server:
#
#   make up SERVICE=postgres
#   set -a; . .cache/services/postgres.env; set +a
#   psql "$POSTGRES_URL" -f examples/orders.sql
#   logchute run pipelines/postgres.yaml --once
#   psql "$POSTGRES_URL" -c "UPDATE orders SET status = 'shipped' WHERE id = 2"
#   logchute run pipelines/postgres.yaml --once
#
# The server keeps WAL for the slot until you drop it:
#
#   psql "$POSTGRES_URL" -c "SELECT pg_drop_replication_slot('logchute_orders')"
name: order-changes

sources:
  - name: shop
    type: postgres
    url: ${POSTGRES_URL:-postgres://127.0.0.1/shop}
    tables: [orders]
    slot: ${POSTGRES_SLOT:-logchute_orders}
    topic: order-changes

sinks:
  - name: lake
    type: parquet
    topics: [order-changes]
    path: ../out/order-changes
    columns: {after.total: "decimal(10,2)"}
    partition: {time: time, by: day}
    flush: {every: 10s}
