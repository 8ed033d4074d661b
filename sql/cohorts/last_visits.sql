{# One row for each person with a visit or a condition: the date of the last. #}
{% import 'macros/events.sql' as events %}
SELECT t.person_id, MAX(t.event_date) AS last_visit
FROM {{ events.dated_events(cdm, domains) }} AS t
WHERE t.person_id IS NOT NULL
GROUP BY t.person_id
