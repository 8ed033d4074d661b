{# One row for each column of a Parquet file. #}
SELECT column_name AS name, column_type AS type
FROM (DESCRIBE FROM read_parquet({{ path }}, hive_partitioning = FALSE))
