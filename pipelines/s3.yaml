# Lands the sample orders in a bucket as Parquet, a folder for each day.
# Credentials and the region come from the usual AWS variables or profile.
# To try it on a local MinIO:
#
#   make up SERVICE=s3
#   set -a; . .cache/services/s3.env; set +a
#   logchute run pipelines/s3.yaml --once
#   logchute verify pipelines/s3.yaml
name: orders-to-s3

sources:
  - name: shop
    type: file
    paths: [../examples/orders.jsonl]
    topic: s3-orders
    key: customer.id

sinks:
  - name: lake
    type: s3
    topics: [s3-orders]
    path: s3://${S3_BUCKET:-logchute}/${S3_PREFIX:-orders}
    # For Amazon S3, leave out these two keys.
    endpoint: ${S3_ENDPOINT:-http://127.0.0.1:9000}
    path_style: true
    partition: {time: placed_at, by: day}
    flush: {every: 60s, size: 128MiB}
    compression: zstd
