{# One row for each of the given concepts that the vocabulary has. #}
SELECT c.concept_id, MIN(c.concept_name) AS name, MIN(c.vocabulary_id) AS vocabulary_id,
    MIN(c.concept_code) AS concept_code
FROM {{ cdm.table('concept', 'concept_id', 'concept_name', 'vocabulary_id', 'concept_code') }} AS c
WHERE c.concept_id IN (SELECT concept_id FROM {{ given('concepts') }} AS concepts)
GROUP BY c.concept_id
