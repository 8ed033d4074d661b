{# One row for each table or view of a schema. An empty schema gives one row of nulls, and a
   missing one gives none. #}
SELECT CAST(t.table_name AS TEXT) AS name, CAST(t.table_type AS TEXT) AS kind
FROM information_schema.schemata AS s
LEFT JOIN information_schema.tables AS t
    ON t.table_catalog = s.catalog_name AND t.table_schema = s.schema_name
WHERE s.catalog_name = current_database()
{% if ignore_case %}
    AND lower(s.schema_name) = lower({{ schema }})
{% else %}
    AND s.schema_name = {{ schema }}
{% endif %}
ORDER BY name
