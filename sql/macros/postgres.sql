{# What PostgreSQL spells in its own way. Every engine defines the same macros. #}

{# information_schema would hide materialised views, and tables that only lack a GRANT. #}
{% macro columns() %}
SELECT CAST(n.nspname AS TEXT) AS schema, CAST(c.relname AS TEXT) AS "table",
    CAST(a.attname AS TEXT) AS "column",
    format_type(COALESCE(NULLIF(t.typbasetype, 0), t.oid), NULL) AS type,
    has_schema_privilege(n.oid, 'USAGE') AND has_column_privilege(c.oid, a.attnum, 'SELECT')
        AS readable
FROM pg_catalog.pg_class AS c
JOIN pg_catalog.pg_namespace AS n ON n.oid = c.relnamespace
JOIN pg_catalog.pg_attribute AS a ON a.attrelid = c.oid
JOIN pg_catalog.pg_type AS t ON t.oid = a.atttypid
WHERE c.relkind IN ('r', 'v', 'm', 'p', 'f') AND NOT c.relispartition
    AND a.attnum > 0 AND NOT a.attisdropped
    AND n.nspname <> 'information_schema' AND n.nspname !~ '^pg_'
{% endmacro %}

{% macro number_or_null(text) -%}
CASE WHEN {{ text }} ~ '^\s*[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,2})?\s*$'
    THEN CAST({{ text }} AS DOUBLE PRECISION) END
{%- endmacro %}

{% macro matches(text, pattern) -%}
({{ text }} ~ {{ pattern }})
{%- endmacro %}

{# How many of the rising edges are at or below the value. #}
{% macro bucket(value, edges) -%}
width_bucket({{ value }}, ARRAY[{{ edges }}])
{%- endmacro %}
