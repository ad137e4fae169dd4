# Lands the sample orders in HDFS as Parquet, a folder for each day. With the
# cluster that `make up SERVICE=hdfs` starts:
#
#   set -a; . .cache/services/hdfs.env; set +a
#   logchute run pipelines/hdfs.yaml --once
name: hdfs

sources:
  - name: shop
    type: file
    paths: [../examples/orders.jsonl]
    topic: hdfs-orders
    key: customer.id

sinks:
  - name: lake
    type: hdfs
    topics: [hdfs-orders]
    path: ${HDFS_URL:-hdfs://127.0.0.1:8020}/logchute/orders
    partition: {time: placed_at, by: day}
