{# One row for each way in which a table codes records of the given people that may have an ICD
   code, with the number of records. Python decides which of them do. #}
{% import 'macros/cdm.sql' as m %}
WITH alike AS (
    SELECT t.concept_id, t.source_concept_id, t.source_value, COUNT(*) AS records,
        MIN(t.value_as_number) AS value_as_number, MIN(t.event_date) AS event_date
    FROM {{ m.of_people(m.coded_events(cdm, domain), given, way) }} AS t
    WHERE t.event_date IS NOT NULL
    GROUP BY t.concept_id, t.source_concept_id, t.source_value, t.value_as_number IS NULL
{% if changeover %}
        , t.event_date >= {{ changeover }}
{% endif %}
), known AS (
    SELECT c.concept_id, MIN(c.vocabulary_id) AS vocabulary_id, MIN(c.concept_code) AS code
    FROM {{ cdm.table('concept', 'concept_id', 'vocabulary_id', 'concept_code') }} AS c
    WHERE c.concept_id <> 0 AND c.concept_id IN (
        {# With UNION, PostgreSQL would expect so many that it read all concepts. #}
        SELECT concept_id FROM alike UNION ALL SELECT source_concept_id FROM alike
    )
    GROUP BY c.concept_id
)
SELECT {{ m.coding(changeover) }} AS coding, t.records, c.vocabulary_id AS vocabulary,
    s.vocabulary_id AS source_vocabulary,
    UPPER(SUBSTR(LTRIM(COALESCE(s.code, t.source_value, '')), 1, 3)) AS category
FROM alike AS t
LEFT JOIN known AS c ON c.concept_id = t.concept_id
LEFT JOIN known AS s ON s.concept_id = t.source_concept_id
WHERE s.vocabulary_id IN ({{ vocabularies }})
    OR (s.vocabulary_id IS NULL AND {{ db.matches('UPPER(TRIM(t.source_value))' | safe, shape) }})
