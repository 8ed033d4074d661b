{# One row for each domain that one of the given concepts has. #}
SELECT DISTINCT LOWER(c.domain_id) AS domain
FROM {{ cdm.table('concept', 'concept_id', 'domain_id') }} AS c
WHERE c.concept_id IN (SELECT concept_id FROM {{ given('concepts') }} AS concepts)
