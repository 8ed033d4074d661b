{# Creates an empty table without constraints. #}
{% set spelled = {'TEXT': db.TEXT, 'DOUBLE PRECISION': db.DOUBLE, 'TIMESTAMP': db.TIMESTAMP} %}
CREATE TABLE {{ name }} (
{% for column, type in types.items() %}
    {{ column | identifier }} {{ spelled.get(type, type) }}{% if not loop.last %},{% endif +%}
{% endfor %}
)
