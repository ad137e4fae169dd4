# Every node runs this file, and they share the topic's partitions. On several
# machines the table would be on HDFS or S3, where all of them can reach it.
name: orders
topics:
  orders: {partitions: 6, replicas: 3}
sinks:
  - name: lake
    type: parquet
    topics: [orders]
    path: out/orders
    flush: {every: 2s}
