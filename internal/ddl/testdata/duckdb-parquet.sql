-- DuckDB 2.0 or later: query the view web_clicks_lake. Run this again for new columns.

CREATE OR REPLACE VIEW "web_clicks_lake" AS SELECT
  "a_boolean",
  "a_int32",
  "a_int64",
  "a_double",
  "a_string",
  "a_timestamp",
  "a_date",
  "a_binary",
  "a_json",
  "price",
  "user",
  "items",
  "labels",
  "it's ""a"" `b`",
  "dt",
  "hour",
  "zip",
  "shard-id"
FROM read_parquet(
  '/lake/clicks/dt=*/hour=*/zip=*/shard-id=*/[!._]*.parquet',
  schema = MAP {
    'a_boolean': {name: 'a_boolean', type: 'BOOLEAN', default_value: NULL},
    'a_int32': {name: 'a_int32', type: 'INTEGER', default_value: NULL},
    'a_int64': {name: 'a_int64', type: 'BIGINT', default_value: NULL},
    'a_double': {name: 'a_double', type: 'DOUBLE', default_value: NULL},
    'a_string': {name: 'a_string', type: 'VARCHAR', default_value: NULL},
    'a_timestamp': {name: 'a_timestamp', type: 'TIMESTAMPTZ', default_value: NULL},
    'a_date': {name: 'a_date', type: 'DATE', default_value: NULL},
    'a_binary': {name: 'a_binary', type: 'BLOB', default_value: NULL},
    'a_json': {name: 'a_json', type: 'JSON', default_value: NULL},
    'price': {name: 'price', type: 'DECIMAL(10,2)', default_value: NULL},
    'user': {name: 'user', type: 'STRUCT("name" VARCHAR, "first seen" TIMESTAMPTZ)', default_value: NULL},
    'items': {name: 'items', type: 'STRUCT("n" INTEGER)[]', default_value: NULL},
    'labels': {name: 'labels', type: 'MAP(VARCHAR, BLOB)', default_value: NULL},
    'it''s "a" `b`': {name: 'it''s "a" `b`', type: 'VARCHAR', default_value: NULL}
  },
  hive_partitioning = true,
  hive_types = {'dt': 'DATE', 'hour': 'INTEGER', 'zip': 'VARCHAR', 'shard-id': 'BIGINT'}
);
