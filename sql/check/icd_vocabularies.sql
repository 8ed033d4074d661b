{# One row for each ICD vocabulary that has concepts here. #}
SELECT c.vocabulary_id, COUNT(*) AS concepts
FROM {{ cdm.table('concept', 'vocabulary_id') }} AS c
WHERE c.vocabulary_id IN ({{ vocabularies }})
GROUP BY 1
ORDER BY 1
