{# One row: the last day on which anyone is under observation, or `latest` if that is sooner. #}
SELECT LEAST(MAX(o.observation_period_end_date), CAST({{ latest }} AS DATE)) AS last_day
FROM {{ cdm.table('observation_period', 'observation_period_end_date') }} AS o
