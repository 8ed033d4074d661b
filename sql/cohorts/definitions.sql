{# One row for each of the first two cohorts in an OHDSI cohort table. #}
SELECT DISTINCT c.{{ column }}
FROM {{ source }} AS c
LIMIT 2
