{# One row for each code that maps to nothing, and for each result that is text. Their ids begin
   above any local ids that the vocabulary already has. #}
WITH unmapped AS (
    SELECT system, code, min(domain) AS domain,
        min(CASE WHEN system = 'Synthea Allergy' THEN 'Allergy to ' || name ELSE name END) AS name
    FROM codes
    ANTI JOIN targets USING (file, system, code)
    WHERE file <> 'units'
    GROUP BY system, code
    UNION ALL
    SELECT DISTINCT 'Synthea Answer', answer, 'Meas Value', answer FROM kinds WHERE answer IS NOT NULL
)
SELECT (SELECT greatest(max(concept_id), {{ first_local_id - 1 }}) FROM ({{ concept }}))
    + row_number() OVER (ORDER BY system, code) AS concept_id, *
FROM unmapped
