{# One row: whether the role can store results in the given schema. #}
SELECT
    NOT pg_is_in_recovery() AND NOT CAST(s.reset_val AS BOOLEAN) AND COALESCE((
        SELECT bool_or(has_schema_privilege(n.oid, 'USAGE') AND (
            has_schema_privilege(n.oid, 'CREATE') OR EXISTS (
                SELECT 1 FROM pg_catalog.pg_class AS c
                WHERE c.relnamespace = n.oid AND c.relname = 'omopfeat_run'
                    AND has_table_privilege(c.oid, 'INSERT'))))
        FROM pg_catalog.pg_namespace AS n
        WHERE LOWER(n.nspname) = LOWER({{ schema }})
    ), has_database_privilege(current_database(), 'CREATE')) AS can_store
FROM pg_catalog.pg_settings AS s
WHERE s.name = 'default_transaction_read_only'
