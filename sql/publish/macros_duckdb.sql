{# What publishing spells in DuckDB's own way. Every engine defines the same macros. #}

{% macro sha256(bytes) -%}
sha256({{ bytes }})
{%- endmacro %}

{# A process that finds the file locked gives up at once, and one that dies lets go of it. #}
{% macro time_limits(wait_seconds, idle_seconds) -%}
SELECT 1
{%- endmacro %}
