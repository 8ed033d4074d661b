{# One row for each concept that has one of the given vocabularies and codes. #}
SELECT c.concept_id, s.code
FROM {{ cdm.table('concept', 'concept_id', 'vocabulary_id', 'concept_code') }} AS c
JOIN {{ given('codes') }} AS s
    ON s.vocabulary_id = UPPER(c.vocabulary_id) AND s.code = UPPER(TRIM(c.concept_code))
