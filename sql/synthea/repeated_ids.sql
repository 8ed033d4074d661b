{# One row for each Id that more than one row of a file has. #}
SELECT id FROM {{ table | identifier }} GROUP BY id HAVING count(*) > 1
