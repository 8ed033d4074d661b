{# One row for each ATC concept. #}
SELECT c.concept_id, UPPER(TRIM(c.concept_code)) AS code, c.concept_name AS name
FROM {{ cdm.table('concept', 'concept_id', 'vocabulary_id', 'concept_code', 'concept_name') }} AS c
WHERE c.vocabulary_id = 'ATC' AND TRIM(c.concept_code) <> ''
