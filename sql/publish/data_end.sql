{# One row: the last day on which anyone is under observation. #}
SELECT MAX(o.observation_period_end_date) AS last_day
FROM {{ cdm.table('observation_period', 'observation_period_end_date') }} AS o
