# Polls a table in MySQL or PostgreSQL, and lands its new and updated rows as
# Parquet. To try it on a local PostgreSQL:
#
#   make up SERVICE=postgres
#   set -a; . .cache/services/postgres.env; DATABASE_URL=$POSTGRES_URL; set +a
#   psql "$DATABASE_URL" -f examples/orders.sql
#   logchute run pipelines/sql.yaml --once
name: order-rows

sources:
  - name: shop
    type: sql
    url: ${DATABASE_URL:-mysql://root@127.0.0.1/shop}
    table: orders
    timestamp: updated_at
    increasing: id
    every: 5s
    look_back: 1m
    topic: order-rows
    key: id

sinks:
  - name: lake
    type: parquet
    topics: [order-rows]
    path: ../out/order-rows
    columns: {total: "decimal(10,2)"}
    flush: {every: 10s}
