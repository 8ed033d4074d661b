{# One row for each of a table's first rows, in stored order. #}
SELECT t.person_id
FROM {{ relation }} AS t
LIMIT 8192
