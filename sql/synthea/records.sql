{# One row for each row of the event files. A result is either a `number` or an `answer`. #}
{% import 'load/spellings.sql' as spelt %}
SELECT *, number IS NOT NULL AS has_number,
    CASE WHEN number IS NOT NULL THEN NULL
        WHEN is_numeric AND lower(value) IN ({{ rules.missing }}) THEN NULL
        ELSE value END AS answer
FROM (
{% for file in event_files %}
    SELECT {{ file }} AS file, *, lower(type) = 'numeric' AS is_numeric,
    {% if file == 'observations' %}
        CASE WHEN lower(type) IS DISTINCT FROM 'text'
            THEN {{ spelt.number('value' | identifier, '.', rules) }} END AS number
    {% else %}
        CAST(NULL AS DOUBLE) AS number
    {% endif %}
    FROM {{ file | identifier }}
    {% if not loop.last %}
    UNION ALL
    {% endif %}
{% endfor %}
)
