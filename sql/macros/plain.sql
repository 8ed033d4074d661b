{# What `db` has unless an engine's file says otherwise. Each engine must add `number_or_null`,
   `matches`, `quotient` and `series`. #}

{% set TEXT = 'TEXT' | safe %}
{% set DOUBLE = 'DOUBLE PRECISION' | safe %}
{% set TIMESTAMP = 'TIMESTAMP' | safe %}
{% set MATERIALIZED = 'MATERIALIZED' | safe %}
{% set NAME_QUOTE = '"' %}
{# What quotes do not protect, in a text and in a name. #}
{% set UNQUOTABLE = [] %}
{% set UNNAMEABLE = [] %}

{% macro days(later, earlier) -%}
({{ later }} - {{ earlier }})
{%- endmacro %}

{% macro starts_with(text, prefix) -%}
starts_with({{ text }}, {{ prefix }})
{%- endmacro %}

{# A range of ids, which may hold any number of rows. #}
{% macro between(first, last) -%}
BETWEEN {{ first }} AND {{ last }}
{%- endmacro %}

{# Whether a value is among some ids, or some texts. There may be any number of them. #}
{% macro one_of(value, items) -%}
{{ value }} IN ({{ items }})
{%- endmacro %}

{# One of the choices: the first for a value below every edge, the next from the first edge on. #}
{% macro by_span(value, edges, choices) -%}
CASE{% for edge in edges %} WHEN {{ value }} < {{ edge }} THEN {{ choices[loop.index0] }}{% endfor %} ELSE {{ choices[-1] }} END
{%- endmacro %}

{# Runs a query that groups by the entry e. It reads from `events_of` the `entries`, and puts
   `entry` ahead of its own keys. #}
{% macro per_entry(all_entries, columns, indexed) -%}
{{ caller(all_entries, 'entry, ' | safe) }}
{%- endmacro %}

{# Each entry e with its person's events t. #}
{% macro events_of(entries, events) -%}
{{ entries }} AS e JOIN {{ events }} AS t ON t.person_id = e.person_id
{%- endmacro %}
