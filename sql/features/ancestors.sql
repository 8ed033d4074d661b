{# One row for each given concept and each of its ancestors, itself among them. #}
{% import 'macros/vocabulary.sql' as v %}
WITH listed AS (
    SELECT concept_id FROM {{ given('concepts') }} AS concepts
), lines AS (
    SELECT concept_id, concept_id AS ancestor_id FROM listed
    UNION
    SELECT a.descendant_concept_id, a.ancestor_concept_id
    FROM {{ v.ancestry(cdm) }} AS a
    WHERE a.descendant_concept_id IN (SELECT concept_id FROM listed) AND a.ancestor_concept_id <> 0
{% if depth %}
        AND a.min_levels_of_separation <= {{ depth }}
{% endif %}
)
SELECT l.concept_id, l.ancestor_id
FROM lines AS l
WHERE {{ v.belongs(cdm, 'l.ancestor_id' | safe, hierarchy) }}
