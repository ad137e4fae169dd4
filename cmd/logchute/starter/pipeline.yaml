# yaml-language-server: $schema=pipeline.schema.json
name: orders

sources:
  - name: shop
    type: file             # `logchute connectors` lists the types, and `logchute connectors file` this one's keys
    paths: [data/*.jsonl]
    topic: orders
    key: customer.id       # keeps each customer's orders in sequence

sinks:
  - name: lake
    type: parquet          # or hdfs, or s3
    topics: [orders]
    path: out/orders       # or hdfs://namenode:8020/orders, or s3://bucket/orders
    partition: {time: placed_at, by: day}
    flush: {every: 5s}     # soon, to watch it work; a longer wait makes fewer, larger files
