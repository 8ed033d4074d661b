{# One row for each column of each table or view, and one for each schema without any.
   information_schema would hide materialised views, and tables that only lack a GRANT. #}
SELECT CAST(n.nspname AS TEXT) AS schema, CAST(c.relname AS TEXT) AS "table",
    c.relkind = 'v' AS is_view, CAST(a.attname AS TEXT) AS "column",
    format_type(COALESCE(NULLIF(t.typbasetype, 0), t.oid), NULL) AS type,
    has_schema_privilege(n.oid, 'USAGE') AND has_column_privilege(c.oid, a.attnum, 'SELECT')
        AS readable
FROM pg_catalog.pg_namespace AS n
LEFT JOIN (
    pg_catalog.pg_class AS c
    JOIN pg_catalog.pg_attribute AS a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
    JOIN pg_catalog.pg_type AS t ON t.oid = a.atttypid
) ON c.relnamespace = n.oid AND c.relkind IN ('r', 'v', 'm', 'p', 'f') AND NOT c.relispartition
WHERE n.nspname <> 'information_schema' AND n.nspname !~ '^pg_'
