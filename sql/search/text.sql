{# Whether a name holds all the words that are searched for, or a code starts with the code. #}
{% macro has_words(name, words) -%}
({% for word in words %}{% if not loop.first %} AND {% endif %}POSITION(LOWER({{ word }}) IN LOWER({{ name }})) > 0{% endfor %})
{%- endmacro %}

{% macro has_code(value, code) -%}
{% set undotted %}UPPER(REPLACE(TRIM({{ value }}), '.', '')){% endset %}
{{ db.starts_with(undotted, code) }}
{%- endmacro %}
