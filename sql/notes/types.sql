{# One row for each name that notes go by: that of the concept of a type or class, or else a title
   or a source value, which have no concept. #}
SELECT used.concept_id, c.concept_name AS name
FROM (
    SELECT t.note_type_concept_id AS concept_id FROM {{ notes }} AS t
    UNION
    SELECT t.note_class_concept_id FROM {{ notes }} AS t
) AS used
LEFT JOIN {{ cdm.table('concept', 'concept_id', 'concept_name') }} AS c
    ON c.concept_id = used.concept_id
WHERE used.concept_id IS NOT NULL
UNION
SELECT CAST(NULL AS BIGINT), t.note_title FROM {{ notes }} AS t
UNION
SELECT CAST(NULL AS BIGINT), t.note_source_value FROM {{ notes }} AS t
