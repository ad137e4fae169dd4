# Lands whatever Kafka clients write to the topic `events` as hourly Parquet.
# It keeps running, with a broker on 127.0.0.1:9092:
#
#   logchute run pipelines/kafka-to-parquet.yaml
#   echo '{"user": 7, "action": "login"}' | kcat -P -b 127.0.0.1:9092 -t events
name: events

topics:
  events: {partitions: 4, retention: 3d}

sinks:
  - name: lake
    type: parquet
    topics: [events]
    path: ${TABLE:-../out/events}
    tasks: 2
    metadata: true
    partition: {by: hour} # With no `time` field, by the log's timestamp.
    flush: {every: 10s}
    compression: zstd
