{# One row: how many rows a table has, counting no further than `most`. #}
SELECT COUNT(*) AS n
FROM (SELECT 1 AS one FROM {{ table }} AS t{% if most %} LIMIT {{ most }}{% endif %}) AS counted
