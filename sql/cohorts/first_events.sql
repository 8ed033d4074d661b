{# One row for each person with an event of a code set: the date of the first. #}
{% import 'macros/cdm.sql' as m %}
SELECT t.person_id, MIN(t.event_date) AS index_date
FROM {{ m.matched_events(cdm, matches) }} AS t
GROUP BY t.person_id
