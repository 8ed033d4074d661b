{# One row for each row of the event files and each concept of its code, with the table it is for. #}
WITH routes AS (
    SELECT codes.file, codes.system, codes.code,
        COALESCE(t.concept_id, l.concept_id) AS concept_id,
        COALESCE(k.concept_id, l.concept_id) AS source_concept_id,
        t.concept_id IS NULL AS is_unmapped, COALESCE(t.nth, 1) AS nth,
        COALESCE(t.domain, codes.domain) AS domain
    FROM codes
    LEFT JOIN targets AS t USING (file, system, code)
    LEFT JOIN known AS k USING (file, system, code)
    LEFT JOIN local_concepts AS l USING (system, code)
)
SELECT e.* EXCLUDE (domain, description, system), r.concept_id, r.source_concept_id, r.is_unmapped,
    r.nth, answer.concept_id AS value_as_concept_id,
    CASE WHEN e.units IS NOT NULL THEN COALESCE(unit.concept_id, 0) END AS unit_concept_id,
    CASE
        WHEN r.domain = 'Measurement' THEN 'measurement'
        {# No other table could hold the result, and "No" would become a diagnosis. #}
        WHEN e.value IS NOT NULL THEN 'observation'
        WHEN r.domain = 'Condition' THEN 'condition_occurrence'
        WHEN r.domain = 'Drug' THEN 'drug_exposure'
        WHEN r.domain = 'Procedure' THEN 'procedure_occurrence'
        WHEN r.domain = 'Device' THEN 'device_exposure'
        ELSE 'observation'
    END AS target
FROM coded AS e
JOIN routes AS r USING (file, system, code)
LEFT JOIN (FROM local_concepts WHERE system = 'Synthea Answer') AS answer
    ON answer.code = CASE WHEN e.number IS NULL THEN e.value END
LEFT JOIN (FROM targets WHERE file = 'units' AND nth = 1) AS unit ON unit.code = e.units
