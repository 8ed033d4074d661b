{# Standard SQL for the macros that an engine has no faster way to write. #}

{# Whether a value is among some ids, or some texts. There may be any number of them. #}
{% macro one_of(value, items) -%}
{{ value }} IN ({{ items }})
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
