{# What DuckDB spells in its own way. Every engine defines the same macros. #}

{% macro columns() %}
SELECT schema_name AS schema, table_name AS "table", column_name AS "column", data_type AS type,
    TRUE AS readable
FROM duckdb_columns()
WHERE database_name = current_database() AND NOT internal
{% endmacro %}

{% macro number_or_null(text) -%}
TRY_CAST({{ text }} AS DOUBLE)
{%- endmacro %}

{% macro matches(text, pattern) -%}
regexp_matches({{ text }}, {{ pattern }})
{%- endmacro %}

{# How many of the rising edges are at or below the value. #}
{% macro bucket(value, edges) -%}
({% for edge in edges %}{% if not loop.first %} + {% endif %}CAST({{ value }} >= {{ edge }} AS INTEGER){% endfor %})
{%- endmacro %}

{# Groups by the entry e, for a query whose body gives the select list and the conditions. #}
{% macro per_entry(entries, columns, indexed) -%}
{% set each %}{{ entries }} AS e CROSS JOIN{% endset %}
{{ caller(each, true) }}
{%- endmacro %}
