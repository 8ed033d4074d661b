{# One row for each ICD concept in the given categories and each concept that it maps to. #}
{% import 'macros/vocabulary.sql' as v %}
SELECT c.concept_id, c.vocabulary_id, c.concept_code, c.concept_name, r.target_id AS maps_to
FROM {{ cdm.table('concept', 'concept_id', 'vocabulary_id', 'concept_code', 'concept_name') }} AS c
LEFT JOIN {{ v.maps_to(cdm) }} AS r ON r.source_id = c.concept_id
WHERE c.vocabulary_id IN ({{ vocabularies }})
    AND SUBSTR(UPPER(TRIM(c.concept_code)), 1, 3) IN ({{ categories }})
