# Lands a spreadsheet's export and an application's log, each as a table:
#
#   logchute run pipelines/files.yaml --once
#
# Without --once it follows both files, and the log through its rotations.
name: files

sources:
  # Its semicolons, decimal commas and day-first dates are found by themselves.
  - name: stock
    type: file
    paths: [../examples/stock.csv]
    topic: stock

  # A record starts with a date, so a stack trace stays with its line.
  - name: log
    type: file
    paths: [../examples/shop.log]
    multiline: '^\d{4}-\d\d-\d\d '
    pattern: '(?s)^(?<time>\S+ \S+) (?<level>\w+) +\[(?<thread>\w+)\] (?<message>.*)'
    types: {time: timestamp}
    zone: Europe/Berlin
    topic: shop-log

sinks:
  - name: stock-table
    type: parquet
    topics: [stock]
    path: ../out/stock
    columns: {counted_on: date}

  - name: log-table
    type: parquet
    topics: [shop-log]
    path: ../out/shop-log
    partition: {time: time, by: day}
