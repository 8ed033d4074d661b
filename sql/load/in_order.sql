{# One row: whether a file's first rows are in ascending order of person. #}
SELECT COALESCE(bool_and(person_id >= previous), TRUE)
FROM (
    SELECT person_id, lag(person_id) OVER () AS previous
    FROM (SELECT person_id FROM ({{ rows }}) LIMIT 200000)
)
