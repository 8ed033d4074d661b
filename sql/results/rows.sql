{# One row for each row of a results table that has the given values. #}
SELECT *
FROM {{ table }}
WHERE TRUE
{% for column, value in where.items() %}
    AND {{ column | identifier }} = {{ value }}
{% endfor %}
