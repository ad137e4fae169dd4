# Lands the sample orders as Parquet, a folder for each day:
#
#   logchute run pipelines/quickstart.yaml --once
name: quickstart

sources:
  - name: shop
    type: file
    paths: [../examples/orders.jsonl]
    topic: orders
    key: customer.id

sinks:
  - name: lake
    type: parquet
    topics: [orders]
    path: ../out/orders
    partition: {time: placed_at, by: day}
