name: support
sources:
  - name: api
    type: rest
    topic: tickets
    url: ${TICKETS_URL:-http://127.0.0.1:8080/tickets}
    token: ${TICKETS_TOKEN:-open-sesame}
    page_size: 2
sinks:
  - name: lake
    type: parquet
    topics: [tickets]
    path: out/tickets
