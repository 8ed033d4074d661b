{# One row for each encounter. #}
SELECT row_number() OVER (ORDER BY p.person_id, e.start, e.id) AS visit_occurrence_id,
    p.person_id, e.*,
    CASE lower(e.encounterclass)
        WHEN 'inpatient' THEN 9201
        WHEN 'ambulatory' THEN 9202
        WHEN 'outpatient' THEN 9202
        WHEN 'wellness' THEN 9202
        WHEN 'emergency' THEN 9203
        WHEN 'urgentcare' THEN 8782
        WHEN 'home' THEN 581476
        WHEN 'hospice' THEN 8546
        WHEN 'snf' THEN 8863
        WHEN 'virtual' THEN 5083
        ELSE 0
    END AS visit_concept_id
FROM encounters AS e
LEFT JOIN people AS p ON p.id = e.patient
