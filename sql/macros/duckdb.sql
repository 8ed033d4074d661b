{# What DuckDB spells in its own way. The rest comes from plain.sql. #}
{% import 'macros/plain.sql' as plain %}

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

{# A long list goes as one text. DuckDB is slow to bind each literal, and within a CASE it would
   compare every row with every one of them. #}
{% macro one_of(value, items) -%}
{% set is_text = items | first is string %}
{% set separator = '\n' if is_text else ',' %}
{% if items | length <= 20 or separator in items | join -%}
{{ plain.one_of(value, items) }}
{%- else -%}
{{ value }} IN (SELECT CAST(unnest(string_split({{ items | join(separator) }}, {{ separator }}))
    AS {{ plain.TEXT if is_text else 'BIGINT' | safe }}))
{%- endif %}
{%- endmacro %}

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
