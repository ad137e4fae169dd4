# Brings three systems into HDFS through one log, each as a table of its own: a
# site that posts clicks, hosts that send syslog, and a shop that writes to Kafka.
# It keeps running. After `make up SERVICE=hdfs` and `make up SERVICE=kafka`:
#
#   set -a; . .cache/services/hdfs.env; . .cache/services/kafka.env; set +a
#   kcat -P -b "$KAFKA_BROKERS" -t orders -l examples/orders.jsonl
#   logchute run pipelines/systems.yaml
#   curl --json '{"page": "/cart", "user": 7}' 127.0.0.1:8080
#   logger --server 127.0.0.1 --port 5514 --tcp --tag shop 'order 7 was paid'
name: systems

sources:
  - name: site
    type: http
    listen: ${HTTP_LISTEN:-127.0.0.1:8080}
    topic: systems-clicks
  - name: hosts
    type: syslog
    listen: ${SYSLOG_LISTEN:-127.0.0.1:5514}
    topic: systems-logs
  - name: shop
    type: kafka
    brokers: ${KAFKA_BROKERS:-127.0.0.1:19092}
    topics: ${KAFKA_TOPIC:-orders}
    topic: systems-orders

sinks:
  - name: clicks
    type: hdfs
    topics: [systems-clicks]
    path: ${HDFS_URL:-hdfs://127.0.0.1:8020}/logchute/systems/clicks
    partition: {by: hour}
    flush: {every: 10s}
  - name: logs
    type: hdfs
    topics: [systems-logs]
    path: ${HDFS_URL:-hdfs://127.0.0.1:8020}/logchute/systems/logs
    columns: {message: string, raw: string, structured_data: json}
    partition: {time: received_at, by: day}
    flush: {every: 10s}
  - name: orders
    type: hdfs
    topics: [systems-orders]
    path: ${HDFS_URL:-hdfs://127.0.0.1:8020}/logchute/systems/orders
    partition: {time: placed_at, by: day}
    flush: {every: 10s}
