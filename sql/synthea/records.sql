{# One row for each row of the event files. A result is either a `number` or an `answer`. #}
{% for file in event_files %}
SELECT {{ file }} AS file, *,
    {% if file == 'observations' %}
    CASE WHEN lower(type) IS DISTINCT FROM 'text' AND isfinite(TRY_CAST(value AS DOUBLE))
        THEN TRY_CAST(value AS DOUBLE) END AS number,
    {% else %}
    CAST(NULL AS DOUBLE) AS number,
    {% endif %}
    number IS NOT NULL AS has_number, CASE WHEN number IS NULL THEN value END AS answer
FROM {{ file | identifier }}
{% if not loop.last %}
UNION ALL
{% endif %}
{% endfor %}
