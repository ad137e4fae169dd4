# Takes syslog over UDP and TCP, and lands it as daily Parquet. It keeps running:
#
#   logchute run pipelines/syslog.yaml
#   logger --server 127.0.0.1 --port 5514 --tcp --tag shop 'order 7 was paid'
name: syslog

sources:
  - name: hosts
    type: syslog
    listen: ${SYSLOG_LISTEN:-127.0.0.1:5514}
    topic: syslog

sinks:
  - name: lake
    type: parquet
    topics: [syslog]
    path: ../out/syslog
    columns: # Or the first message could make a timestamp of one, and a column of each parameter.
      message: string
      raw: string
      structured_data: json
    partition: {time: received_at, by: day} # A sender's own clock may be wrong.
    flush: {every: 10s}
