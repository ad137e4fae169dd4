# Mirrors a topic from another Kafka cluster, and lands it as daily Parquet. With
# the cluster that `make up SERVICE=kafka` starts:
#
#   set -a; . .cache/services/kafka.env; set +a
#   kcat -P -b "$KAFKA_BROKERS" -t orders -l examples/orders.jsonl
#   logchute run pipelines/mirror.yaml --once
name: mirror

sources:
  - name: upstream
    type: kafka
    brokers: ${KAFKA_BROKERS:-127.0.0.1:19092}
    topics: ${KAFKA_TOPIC:-orders}
    topic: mirrored

sinks:
  - name: lake
    type: parquet
    topics: [mirrored]
    path: ../out/mirrored
    metadata: true
    partition: {by: day} # By each record's timestamp, which the mirror keeps.
