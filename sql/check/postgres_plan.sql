{# One row: the plan for reading a table, which has the planner's estimate of its rows. #}
EXPLAIN (FORMAT JSON)
SELECT 1 FROM {{ table }} AS t
