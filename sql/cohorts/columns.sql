{# No rows: the columns of a cohort's table or query. #}
SELECT *
FROM {{ source }} AS c
LIMIT 0
