# Takes JSON records over HTTP, and lands them as hourly Parquet. It keeps running:
#
#   logchute run pipelines/http.yaml
#   curl --fail-with-body --data-binary @examples/orders.jsonl 127.0.0.1:8080
name: http

sources:
  - name: web
    type: http
    listen: ${HTTP_LISTEN:-127.0.0.1:8080}
    # token: ${HTTP_TOKEN}   # Needed for an address that other hosts can reach.
    topic: posted

sinks:
  - name: lake
    type: parquet
    topics: [posted]
    path: ../out/posted
    partition: {by: hour} # With no `time` field, by when each record arrived.
    flush: {every: 10s}
