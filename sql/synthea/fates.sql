{# One row for each file and each table that its rows went to. #}
SELECT file, target, count(*) AS written, count(*) FILTER (is_unmapped) AS unmapped,
    count(*) FILTER (nth > 1) AS added
FROM events
JOIN routes USING (route)
GROUP BY file, target
UNION ALL
SELECT 'encounters', 'visit_occurrence', count(*), count(*) FILTER (visit_concept_id = 0), 0
FROM visits
ORDER BY file, written DESC, target
