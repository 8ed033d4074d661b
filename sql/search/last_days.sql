{# One row for each person: the last of their dates. This is the cohort of a starter study. #}
{% for table, person, date in sources %}
{% if loop.length > 1 and loop.first %}
SELECT person_id, MAX(index_date) AS index_date FROM (
{% endif %}
{% if date.kind == "date" %}
SELECT {{ person }} AS person_id, MAX({{ date.name }}) AS index_date
{% else %}
SELECT {{ person }} AS person_id, MAX(CAST({{ date.name }} AS DATE)) AS index_date
{% endif %}
FROM {{ table }}
{% if step > 1 %}
WHERE CAST({{ person }} AS BIGINT) % {{ step }} = 0  -- a sample: delete this line to use everyone
{% endif %}
GROUP BY 1
{% if not loop.last %}
UNION ALL
{% elif loop.length > 1 %}
) AS days GROUP BY 1
{% endif %}
{% endfor %}
