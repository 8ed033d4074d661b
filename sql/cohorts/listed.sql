{# One row for each row of a cohort's table or query. Ids come as text, so that none is rounded. #}
{% import 'macros/cdm.sql' as m %}
{% set day %}c.{{ date }}{% endset %}
SELECT CAST(c.{{ person }} AS {{ db.TEXT }}) AS person,
    {{ m.finite(day) if is_date else m.any_date(date) }} AS index_date,
    CAST({% if label %}c.{{ label }}{% else %}NULL{% endif %} AS {{ db.TEXT }}) AS label
FROM {{ source }} AS c
{% if definition %}
WHERE CAST(c.{{ definition }} AS BIGINT) = {{ definition_id }}
{% endif %}
