{# What Spark spells in its own way. The rest comes from plain.sql. #}
{% import 'macros/plain.sql' as plain %}

{% set TEXT = 'STRING' | safe %}
{% set DOUBLE = 'DOUBLE' | safe %}
{% set TIMESTAMP = 'TIMESTAMP_NTZ' | safe %}
{% set MATERIALIZED = '' | safe %}
{% set NAME_QUOTE = '`' %}
{# What a quote or a backslash means inside quotes depends on a session's settings, and ${x} is
   replaced even there. Text with one of these is sent as bytes, and such a name is refused. #}
{% set UNQUOTABLE = ["'", '\\', '${'] %}
{% set UNNAMEABLE = ['${'] %}

{% macro days(later, earlier) -%}
datediff({{ later }}, {{ earlier }})
{%- endmacro %}

{% macro starts_with(text, prefix) -%}
startswith({{ text }}, {{ prefix }})
{%- endmacro %}

{# Java would also read 5d and 5f as numbers. #}
{% macro number_or_null(text) -%}
CASE WHEN NOT {{ matches(text, '[dDfF] *$') }} THEN TRY_CAST({{ text }} AS DOUBLE) END
{%- endmacro %}

{% macro matches(text, pattern) -%}
({{ text }} RLIKE {{ pattern }})
{%- endmacro %}

{% macro quotient(dividend, divisor) -%}
{{ dividend }} DIV {{ divisor }}
{%- endmacro %}

{# In a select list, it repeats the row for each whole number from first to last. #}
{% macro series(first, last) -%}
explode(sequence({{ first }}, {{ last }}, 1))
{%- endmacro %}

{# A long list of ids goes as one text, since Spark is slow with many thousands of literals. #}
{% macro one_of(value, items) -%}
{% if items | length <= 1000 or items | first is string -%}
{{ plain.one_of(value, items) }}
{%- else -%}
{{ value }} IN (SELECT CAST(id AS BIGINT) FROM explode(split({{ items | join(',') }}, ',')) AS ids (id))
{%- endif %}
{%- endmacro %}
