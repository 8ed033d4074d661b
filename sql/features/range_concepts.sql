{# One row for each test or unit that a file of ranges names, and each concept that it maps to. #}
{% import 'macros/vocabulary.sql' as v %}
SELECT c.concept_id, c.domain_id, LOWER(TRIM(c.concept_code)) AS code, r.target_id AS maps_to
FROM {{ cdm.table('concept', 'concept_id', 'domain_id', 'concept_code') }} AS c
LEFT JOIN {{ v.maps_to(cdm) }} AS r ON r.source_id = c.concept_id
WHERE c.domain_id IN ('Measurement', 'Unit')
    AND (LOWER(TRIM(c.concept_code)) IN ({{ codes }}) OR c.concept_id IN ({{ concept_ids }}))
