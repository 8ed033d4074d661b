{# One row if a table has an ICD-coded record at all, and none otherwise. #}
SELECT 1 AS found
FROM {{ cdm.events(domain, 'source_concept_id', 'source_value') }} AS t
LEFT JOIN {{ cdm.table('concept', 'concept_id', 'vocabulary_id') }} AS s
    ON s.concept_id = t.source_concept_id AND s.concept_id <> 0
WHERE s.vocabulary_id IN ({{ vocabularies }})
{% if shape %}
    OR (s.concept_id IS NULL AND {{ db.matches('UPPER(TRIM(t.source_value))' | safe, shape) }})
{% endif %}
LIMIT 1
