-- DuckDB 2.0 or later: query the view web_clicks_lake. Run this again for new columns.
-- Binary values within labels are still in base64.

CREATE OR REPLACE VIEW "web_clicks_lake" AS SELECT
  "a_boolean",
  CASE WHEN TRY_CAST("a_int32" AS DOUBLE) % 1 = 0 THEN TRY_CAST("a_int32" AS INTEGER) END AS "a_int32",
  CASE WHEN TRY_CAST("a_int64" AS DOUBLE) % 1 = 0 THEN TRY_CAST("a_int64" AS BIGINT) END AS "a_int64",
  "a_double",
  "a_string",
  "a_timestamp",
  "a_date",
  TRY(from_base64("a_binary")) AS "a_binary",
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
FROM read_json(
  '/lake/clicks/dt=*/hour=*/zip=*/shard-id=*/[!._]*.jsonl*',
  format = 'newline_delimited',
  ignore_errors = true,
  columns = {
    'a_boolean': 'BOOLEAN',
    'a_int32': 'VARCHAR',
    'a_int64': 'VARCHAR',
    'a_double': 'DOUBLE',
    'a_string': 'VARCHAR',
    'a_timestamp': 'TIMESTAMPTZ',
    'a_date': 'DATE',
    'a_binary': 'VARCHAR',
    'a_json': 'JSON',
    'price': 'DECIMAL(10,2)',
    'user': 'STRUCT("name" VARCHAR, "first seen" TIMESTAMPTZ)',
    'items': 'STRUCT("n" INTEGER)[]',
    'labels': 'MAP(VARCHAR, BLOB)',
    'it''s "a" `b`': 'VARCHAR'
  },
  hive_partitioning = true,
  hive_types = {'dt': 'DATE', 'hour': 'INTEGER', 'zip': 'VARCHAR', 'shard-id': 'BIGINT'}
);
