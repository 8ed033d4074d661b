{# One row for each file that has rows, with their number. #}
SELECT file, CAST(sum(total) AS BIGINT) AS total FROM kinds GROUP BY file
UNION ALL
SELECT 'patients', count(*) FROM people
UNION ALL
SELECT 'encounters', count(*) FROM visits
