{# One row: the plan for finding one person's rows, with or without the help of an index. #}
EXPLAIN (FORMAT JSON)
SELECT 1
FROM {{ relation }} AS t
WHERE t.person_id{% if not indexable %} + 0{% endif %} = (SELECT CAST(1 AS BIGINT))
