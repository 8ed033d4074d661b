{# One row for each entry and span with events: the number of distinct days that have one. The
   events are those of a code set, or the start dates in an outcome cohort. #}
{% import 'macros/cdm.sql' as m %}
SELECT e.entry, {{ m.span(spans) }} AS span, COUNT(DISTINCT t.event_date) AS days
FROM {{ given('entries') }} AS e
{% if matches is defined %}
JOIN {{ m.matched_events(cdm, matches) }} AS t
{% else %}
JOIN (
    SELECT CAST(c.{{ person }} AS BIGINT) AS person_id, {{ m.any_date(date) }} AS event_date
    FROM {{ source }} AS c
{% if definition %}
    WHERE CAST(c.{{ definition }} AS BIGINT) = {{ definition_id }}
{% endif %}
) AS t
{% endif %}
    ON t.person_id = e.person_id
WHERE {{ m.in_spans(spans) }}
GROUP BY 1, 2
