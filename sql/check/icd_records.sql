{# One row: how many of a sample of conditions have an ICD source concept, and how many have none
   that resolves but a source value in the shape of an ICD code. #}
{% import 'check/sample.sql' as sampled %}
WITH codings AS (
    SELECT t.source_concept_id, t.source_value, COUNT(*) AS records
    FROM {{ sampled.rows(cdm.events(domain, 'source_concept_id', 'source_value'), sample, first_rows, given) }} AS t
    GROUP BY 1, 2
), known AS (
    SELECT c.concept_id, MIN(c.vocabulary_id) AS vocabulary_id
    FROM {{ cdm.table('concept', 'concept_id', 'vocabulary_id') }} AS c
    WHERE c.concept_id <> 0 AND c.concept_id IN (SELECT source_concept_id FROM codings)
    GROUP BY 1
)
SELECT CAST(COALESCE(SUM(CASE WHEN s.vocabulary_id IN ({{ vocabularies }}) THEN k.records END), 0)
        AS BIGINT) AS by_concept,
    CAST(COALESCE(SUM(CASE WHEN s.concept_id IS NULL
        AND {{ db.matches('UPPER(TRIM(k.source_value))' | safe, shape) }} THEN k.records END), 0)
        AS BIGINT) AS by_value
FROM codings AS k
LEFT JOIN known AS s ON s.concept_id = k.source_concept_id
