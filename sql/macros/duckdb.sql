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

{# Runs a query that groups by the entry e. The query puts `entries` ahead of its own table. #}
{% macro per_entry(all_entries, columns, indexed) -%}
{% set entries %}{{ all_entries }} AS e CROSS JOIN{% endset %}
{{ caller(entries) }}
{%- endmacro %}

{# The file's own lock already keeps other writers out. #}
{% macro lock(name) -%}
SELECT {{ name }}
{%- endmacro %}
