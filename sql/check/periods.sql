{# One row: the oddities of the observation periods of people whose id is a multiple of `step`. #}
WITH people AS (
    SELECT DISTINCT p.person_id
    FROM {{ cdm.table('person', 'person_id') }} AS p
    WHERE p.person_id % {{ step }} = 0
), periods AS (
    SELECT o.person_id, o.observation_period_start_date AS first_day,
        o.observation_period_end_date AS last_day,
        MAX(o.observation_period_end_date) OVER (
            PARTITION BY o.person_id
            ORDER BY o.observation_period_start_date, o.observation_period_end_date
            ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS observed_until
    FROM {{ cdm.table('observation_period', 'person_id', 'observation_period_start_date', 'observation_period_end_date') }} AS o
    WHERE o.person_id % {{ step }} = 0
)
SELECT COUNT(CASE WHEN o.person_id IS NULL THEN 1 END) AS without,
    COUNT(CASE WHEN p.person_id IS NULL THEN 1 END) AS orphaned,
    COUNT(CASE WHEN o.person_id IS NOT NULL AND NOT COALESCE(o.first_day <= o.last_day, FALSE)
        THEN 1 END) AS reversed,
    COUNT(CASE WHEN o.first_day <= o.observed_until THEN 1 END) AS overlapping,
    COUNT(CASE WHEN o.last_day > CURRENT_DATE THEN 1 END) AS future
FROM people AS p
FULL JOIN periods AS o ON o.person_id = p.person_id
