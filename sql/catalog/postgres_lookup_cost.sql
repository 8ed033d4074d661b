{# One row: the plan for finding one person's rows, with or without the help of an index. #}
EXPLAIN (FORMAT JSON)
SELECT 1
FROM {{ table }} AS t
WHERE {{ column }}{% if not indexable %} + 0{% endif %} = (SELECT CAST(1 AS BIGINT))
