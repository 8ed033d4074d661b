{# One row: the first id that is free. #}
SELECT COALESCE(MAX({{ column | identifier }}), 0) + 1 AS id
FROM {{ table }}
