{# Changes a setting of DuckDB. #}
SET {{ name | identifier }} = {{ value }}
