{# What DuckDB spells in its own way. Every engine defines the same macros. #}

{% macro columns() %}
SELECT schema_name AS schema, table_name AS "table", column_name AS "column", data_type AS type,
    TRUE AS readable
FROM duckdb_columns()
WHERE database_name = current_database() AND NOT internal
{% endmacro %}
