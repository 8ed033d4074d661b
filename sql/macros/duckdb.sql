{# What DuckDB spells in its own way. Every engine defines the same macros. #}

{% set TEXT = 'TEXT' | safe %}
{% set DOUBLE = 'DOUBLE PRECISION' | safe %}
{% set TIMESTAMP = 'TIMESTAMP' | safe %}
{% set MATERIALIZED = 'MATERIALIZED' | safe %}
{% set NAME_QUOTE = '"' %}
{% set UNQUOTABLE = [] %}
{% set UNNAMEABLE = [] %}

{% macro days(later, earlier) -%}
({{ later }} - {{ earlier }})
{%- endmacro %}

{% macro starts_with(text, prefix) -%}
starts_with({{ text }}, {{ prefix }})
{%- endmacro %}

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

{% import 'macros/plain.sql' as plain %}
{% set by_span = plain.by_span %}
{% set per_entry = plain.per_entry %}

{# The rest is for engines that hold a results schema. #}

{# The file's own lock already keeps other writers out. #}
{% macro lock(name) -%}
SELECT {{ name }}
{%- endmacro %}

{% macro sha256(bytes) -%}
sha256({{ bytes }})
{%- endmacro %}

{# A process that finds the file locked gives up at once, and one that dies lets go of it. #}
{% macro time_limits(wait_seconds, idle_seconds) -%}
SELECT 1
{%- endmacro %}
