{# One row for each of the named settings of DuckDB. #}
SELECT name, value FROM duckdb_settings() WHERE name IN ({{ names }})
