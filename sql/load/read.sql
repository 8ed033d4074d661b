{# One row for each row of a table's files, in the table's types. A bad value is an error.
   Without files there are no rows. #}
{% import 'load/cells.sql' as cells %}
{% for group in groups %}
SELECT
{% for column in group.columns %}
    {{ cells.value(column, group) }} AS {{ column.name | identifier }},
{% endfor %}
FROM ({{ cells.rows(group) }})
{% if not loop.last %}
UNION ALL
{% endif %}
{% else %}
SELECT {% for column in columns %}CAST(NULL AS {{ cells.type(column) }}) AS {{ column.name | identifier }}, {% endfor +%}
WHERE FALSE
{% endfor %}
