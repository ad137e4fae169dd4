-- Hive: query the view web_clicks_lake. Run this again for new columns and partitions.
-- Timestamps, structs, lists and maps are text, which get_json_object can look into.
-- Files that end in .zst need the native Hadoop library, built with zstd.

CREATE EXTERNAL TABLE IF NOT EXISTS `web_clicks_lake_04927641` (
  `_line` STRING
)
PARTITIONED BY (`dt` DATE, `hour` INT, `zip` STRING, `shard-id` BIGINT)
STORED AS TEXTFILE
LOCATION 'file:///lake/clicks';

MSCK REPAIR TABLE `web_clicks_lake_04927641` SYNC PARTITIONS;

CREATE OR REPLACE VIEW `web_clicks_lake` AS SELECT
  CASE `_0` WHEN 'true' THEN true WHEN 'false' THEN false END AS `a_boolean`,
  CASE WHEN CAST(`_1` AS DOUBLE) % 1 = 0 THEN CAST(`_1` AS INT) END AS `a_int32`,
  CASE WHEN CAST(`_2` AS DOUBLE) % 1 = 0 THEN CAST(`_2` AS BIGINT) END AS `a_int64`,
  CAST(`_3` AS DOUBLE) AS `a_double`,
  `_4` AS `a_string`,
  `_5` AS `a_timestamp`,
  CAST(`_6` AS DATE) AS `a_date`,
  unbase64(`_7`) AS `a_binary`,
  `_8` AS `a_json`,
  CAST(`_9` AS DECIMAL(10,2)) AS `price`,
  `_10` AS `user`,
  `_11` AS `items`,
  `_12` AS `labels`,
  `_13` AS `it's "a" ``b```,
  `dt`,
  `hour`,
  NULLIF(`zip`, '__HIVE_DEFAULT_PARTITION__') AS `zip`,
  GREATEST(`shard-id`, `shard-id`) AS `shard-id`
FROM `web_clicks_lake_04927641`
LATERAL VIEW json_tuple(`_line`, 'a_boolean', 'a_int32', 'a_int64', 'a_double', 'a_string', 'a_timestamp', 'a_date', 'a_binary', 'a_json', 'price', 'user', 'items', 'labels', 'it\'s "a" `b`') fields
  AS `_0`, `_1`, `_2`, `_3`, `_4`, `_5`, `_6`, `_7`, `_8`, `_9`, `_10`, `_11`, `_12`, `_13`;
