{# One row for each of the given concepts that the vocabulary has, with its domain and class. #}
SELECT c.concept_id, MIN(c.concept_name) AS name, MIN(c.domain_id) AS domain_id,
    MIN(c.concept_class_id) AS concept_class_id
FROM {{ cdm.table('concept', 'concept_id', 'concept_name', 'domain_id', 'concept_class_id') }} AS c
WHERE c.concept_id IN (SELECT concept_id FROM {{ given('concepts') }} AS concepts)
GROUP BY c.concept_id
