{# One row for each relationship in force and each concept that it leads to from the given ones. #}
{% import 'macros/vocabulary.sql' as v %}
SELECT DISTINCT r.relationship_id, r.concept_id_2 AS concept_id
FROM {{ cdm.table('concept_relationship', 'concept_id_1', 'concept_id_2', 'relationship_id', 'invalid_reason') }} AS r
WHERE {{ v.is_valid('r.invalid_reason' | safe) }}
    AND r.concept_id_1 IN (SELECT concept_id FROM {{ given('concepts') }} AS concepts)
{% if relationships %}
    AND r.relationship_id IN ({{ relationships }})
{% endif %}
