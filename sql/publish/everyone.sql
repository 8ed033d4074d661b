{# One row for each person who is under observation on a date. #}
SELECT DISTINCT CAST(p.person_id AS BIGINT) AS person_id
FROM {{ cdm.table('person', 'person_id') }} AS p
JOIN {{ cdm.table('observation_period', 'person_id', 'observation_period_start_date', 'observation_period_end_date') }} AS o
    ON o.person_id = p.person_id
WHERE {{ date }} BETWEEN o.observation_period_start_date AND o.observation_period_end_date
