{# One row for each domain that the vocabulary's concepts have. #}
SELECT DISTINCT c.domain_id
FROM {{ cdm.table('concept', 'domain_id') }} AS c
WHERE c.domain_id IS NOT NULL
