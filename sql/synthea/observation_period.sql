{# One row for each person with a visit or an event: from the first to the last, or to death.
   Synthea certifies a death, and scores the year of it, after the day itself. #}
{% import 'synthea/columns.sql' as columns %}
WITH spans AS (
    SELECT person_id, CAST(min(start) AS DATE) AS first_day, CAST(max(stop) AS DATE) AS last_day
    FROM (
        SELECT person_id, start, start AS stop FROM events
        UNION ALL
        SELECT person_id, start, greatest(start, stop) FROM visits
    )
    GROUP BY person_id
)
SELECT person_id AS observation_period_id, person_id,
    least(first_day, deathdate) AS observation_period_start_date,
    COALESCE(deathdate, last_day) AS observation_period_end_date,
    {{ columns.ehr() }} AS period_type_concept_id
FROM spans
JOIN people USING (person_id)
ORDER BY 1
