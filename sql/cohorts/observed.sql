{# One row for each entry whose index date an observation period holds: the days observed
   before and after it. #}
{% import 'macros/cdm.sql' as m %}
SELECT e.entry,
    CAST(-{{ m.day_of('MIN(o.observation_period_start_date)') }} AS INTEGER) AS days_before,
    CAST({{ m.day_of('MAX(o.observation_period_end_date)') }} AS INTEGER) AS days_after
FROM {{ given('entries') }} AS e
JOIN {{ cdm.table('observation_period', 'person_id', 'observation_period_start_date', 'observation_period_end_date') }} AS o
    ON o.person_id = e.person_id
    AND e.index_date BETWEEN o.observation_period_start_date AND o.observation_period_end_date
GROUP BY e.entry, e.index_date
