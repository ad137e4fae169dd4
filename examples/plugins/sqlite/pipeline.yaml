name: shop
topics:
  orders: {partitions: 3}
sources:
  - name: files
    type: file
    paths: [../../orders.jsonl]
    topic: orders
sinks:
  - name: db
    type: sqlite
    topics: [orders]
    path: out/shop.db
    table: orders
    flush: {every: 1s}
