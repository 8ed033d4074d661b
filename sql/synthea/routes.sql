{# One row for each kind of record and each concept of its code, with the table that it is for. #}
SELECT CAST(row_number() OVER () AS INTEGER) AS route,
    kinds.* EXCLUDE (system, domain, description, usual_system, usual_domain),
    COALESCE(t.concept_id, l.concept_id) AS concept_id,
    COALESCE(k.concept_id, l.concept_id) AS source_concept_id,
    t.concept_id IS NULL AS is_unmapped, COALESCE(t.nth, 1) AS nth,
    answers.concept_id AS value_as_concept_id,
    CASE WHEN units IS NOT NULL THEN COALESCE(unit.concept_id, 0) END AS unit_concept_id,
    CASE
        WHEN COALESCE(t.domain, codes.domain) = 'Measurement' THEN 'measurement'
        {# No other table could hold the result, and "No" would become a diagnosis. #}
        WHEN has_number OR answer IS NOT NULL THEN 'observation'
        ELSE CASE COALESCE(t.domain, codes.domain)
            WHEN 'Condition' THEN 'condition_occurrence'
            WHEN 'Drug' THEN 'drug_exposure'
            WHEN 'Procedure' THEN 'procedure_occurrence'
            WHEN 'Device' THEN 'device_exposure'
            ELSE 'observation'
        END
    END AS target
FROM kinds
JOIN codes USING (file, system, code)
LEFT JOIN targets AS t USING (file, system, code)
LEFT JOIN known AS k USING (file, system, code)
LEFT JOIN local_concepts AS l USING (system, code)
LEFT JOIN (FROM local_concepts WHERE system = 'Synthea Answer') AS answers ON answers.code = answer
LEFT JOIN (FROM targets WHERE file = 'units' AND nth = 1) AS unit ON unit.code = units
