{# One row for each entry and feature of a model that is not 0: the feature's position, and its
   value. The values are those of another template's rows, or else given. #}
SELECT {{ db.quotient('c.entry' | safe, batch_size) }} AS batch, c.entry,
{% if counted %}
    k.position, CAST({% if as_one %}1{% else %}c.total{% endif %} AS {{ db.DOUBLE }}) AS value,
    {{ is_divided }} AS is_divided
FROM (
{% include counted %}
) AS c
JOIN {{ given('positions') }} AS k ON k.concept_id = c.concept_id
    {%- if 'level' in columns %} AND k.level = c.level{% endif %}
{% else %}
    c.position, c.value, FALSE AS is_divided
FROM {{ given('cells') }} AS c
{% endif %}
