{# One row for each way in which a table codes events that may belong to a code set, with the
   number of records. Python decides which of them do. #}
{% import 'macros/cdm.sql' as m %}
{% set concept = cdm.table('concept', 'concept_id', 'vocabulary_id', 'concept_name') %}
WITH codings AS (
    SELECT {{ m.coding(changeover) }} AS coding, t.concept_id, t.source_concept_id,
        COUNT(*) AS records
    FROM {{ m.of_people(m.coded_events(cdm, domain), given, way) }} AS t
    WHERE t.event_date IS NOT NULL AND (
        {{ db.one_of('t.concept_id' | safe, concept_ids) }}
        OR {{ db.one_of('t.source_concept_id' | safe, concept_ids) }}
{% if categories %}
        OR {{ db.one_of('UPPER(SUBSTR(LTRIM(t.source_value), 1, 3))' | safe, categories) }}
{% endif %}
{% if source_values %}
        OR {{ db.one_of('UPPER(TRIM(t.source_value))' | safe, source_values) }}
{% endif %}
    )
    GROUP BY 1, 2, 3
), known AS (
    SELECT c.concept_id, MIN(c.vocabulary_id) AS vocabulary_id, MIN(c.concept_name) AS name
    FROM {{ concept }} AS c
    WHERE c.concept_id <> 0 AND c.concept_id IN (
        {# With UNION, PostgreSQL would expect so many that it read all concepts. #}
        SELECT concept_id FROM codings UNION ALL SELECT source_concept_id FROM codings
    )
    GROUP BY c.concept_id
)
SELECT k.coding, k.records, c.vocabulary_id AS vocabulary, c.name,
    s.vocabulary_id AS source_vocabulary, s.name AS source_name
FROM codings AS k
LEFT JOIN known AS c ON c.concept_id = k.concept_id
LEFT JOIN known AS s ON s.concept_id = k.source_concept_id
