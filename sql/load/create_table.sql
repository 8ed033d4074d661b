{# Creates an empty table without constraints. #}
CREATE TABLE {{ name }} (
{% for column, type in types.items() %}
    {{ column | identifier }} {{ type }}{% if not loop.last %},{% endif +%}
{% endfor %}
)
