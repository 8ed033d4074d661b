{# One row for each column of each table or view, and one for each schema without any.
   Each function gets the database's name, or else it would first build DuckDB's own views. #}
SELECT s.schema_name AS schema, c.table_name AS "table",
    c.table_oid IN (
        SELECT view_oid FROM duckdb_views() WHERE database_name = current_database() AND NOT internal
    ) AS is_view,
    c.column_name AS "column", c.data_type AS type, TRUE AS readable
FROM duckdb_schemas() AS s
LEFT JOIN duckdb_columns() AS c ON c.schema_oid = s.oid AND NOT c.internal
    AND c.database_name = current_database()
WHERE s.database_name = current_database()
