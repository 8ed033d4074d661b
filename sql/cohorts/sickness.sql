{# One row for each person with a condition or a drug: those records, and the days that have any.
   Only records before a given entry's index date count for its person. #}
{% import 'macros/events.sql' as events %}
SELECT t.person_id, COUNT(*) AS records, COUNT(DISTINCT t.event_date) AS days
FROM {{ events.dated_events(cdm, domains) }} AS t
LEFT JOIN {{ given('entries') }} AS e ON e.person_id = t.person_id
WHERE t.person_id IS NOT NULL AND t.event_date IS NOT NULL
    AND (e.index_date IS NULL OR t.event_date < e.index_date)
GROUP BY t.person_id
