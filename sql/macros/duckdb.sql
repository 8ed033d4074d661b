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

{% macro quotient(dividend, divisor) -%}
{{ dividend }} // {{ divisor }}
{%- endmacro %}

{# In a select list, it repeats the row for each whole number from first to last. #}
{% macro series(first, last) -%}
unnest(generate_series({{ first }}, {{ last }}))
{%- endmacro %}

{# One of the choices: the first for a value below every edge, the next from the first edge on. #}
{% macro by_span(value, edges, choices) -%}
CASE{% for edge in edges %} WHEN {{ value }} < {{ edge }} THEN {{ choices[loop.index0] }}{% endfor %} ELSE {{ choices[-1] }} END
{%- endmacro %}

{# Runs a query that groups by the entry e. It puts `entries` ahead of its own table, and `entry`
   ahead of its own keys. #}
{% macro per_entry(all_entries, columns, indexed) -%}
{% set entries %}{{ all_entries }} AS e CROSS JOIN{% endset %}
{{ caller(entries, 'entry, ' | safe) }}
{%- endmacro %}

{# The file's own lock already keeps other writers out. #}
{% macro lock(name) -%}
SELECT {{ name }}
{%- endmacro %}
