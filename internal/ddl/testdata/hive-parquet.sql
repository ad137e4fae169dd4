-- Hive: query the view web_clicks_lake. Run this again for new columns and partitions.
-- Left out: user.first seen, as a struct member in Hive has only ASCII letters, digits and underscores.
-- Timestamps are 64-bit, and a query that selects one fails in older versions, such as 2.3.

CREATE EXTERNAL TABLE IF NOT EXISTS `web_clicks_lake_96db018c` (
  `a_boolean` BOOLEAN,
  `a_int32` INT,
  `a_int64` BIGINT,
  `a_double` DOUBLE,
  `a_string` STRING,
  `a_timestamp` TIMESTAMP,
  `a_date` DATE,
  `a_binary` BINARY,
  `a_json` STRING,
  `price` DECIMAL(10,2),
  `user` STRUCT<`name`: STRING>,
  `items` ARRAY<STRUCT<`n`: INT>>,
  `labels` MAP<STRING, BINARY>,
  `it's "a" ``b``` STRING
)
PARTITIONED BY (`dt` DATE, `hour` INT, `zip` STRING, `shard-id` BIGINT)
STORED AS PARQUET
LOCATION 'file:///lake/clicks';

MSCK REPAIR TABLE `web_clicks_lake_96db018c` SYNC PARTITIONS;

CREATE OR REPLACE VIEW `web_clicks_lake` AS SELECT
  `a_boolean`,
  `a_int32`,
  `a_int64`,
  `a_double`,
  `a_string`,
  `a_timestamp`,
  `a_date`,
  `a_binary`,
  `a_json`,
  `price`,
  `user`,
  `items`,
  `labels`,
  `it's "a" ``b```,
  `dt`,
  `hour`,
  NULLIF(`zip`, '__HIVE_DEFAULT_PARTITION__') AS `zip`,
  GREATEST(`shard-id`, `shard-id`) AS `shard-id`
FROM `web_clicks_lake_96db018c`;
