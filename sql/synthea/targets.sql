{# One row for each standard concept that a code maps to. `nth` counts a code's concepts. #}
WITH mapped AS (
    SELECT k.file, k.system, k.code, r.concept_id_2 AS concept_id
    FROM ({{ concept_relationship }}) AS r
    JOIN known AS k ON r.concept_id_1 = k.concept_id
    WHERE r.relationship_id = 'Maps to' AND r.invalid_reason IS NULL
    UNION
    SELECT file, system, code, concept_id FROM known WHERE standard_concept = 'S'
)
SELECT m.*, min(c.domain_id) AS domain,
    row_number() OVER (PARTITION BY m.file, m.system, m.code ORDER BY m.concept_id) AS nth
FROM ({{ concept }}) AS c
JOIN mapped AS m USING (concept_id)
WHERE c.standard_concept = 'S'
    {# An allergy to a substance is no exposure to it. #}
    AND (m.file <> 'allergies' OR c.domain_id IN ('Condition', 'Observation'))
GROUP BY m.file, m.system, m.code, m.concept_id
