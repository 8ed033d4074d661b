{# One row for each concept that shares a parent with one of the given concepts. #}
{% import 'macros/vocabulary.sql' as v %}
SELECT DISTINCT down.descendant_concept_id AS concept_id
FROM {{ v.ancestry(cdm) }} AS up
JOIN {{ v.ancestry(cdm) }} AS down ON down.ancestor_concept_id = up.ancestor_concept_id
WHERE up.min_levels_of_separation = 1 AND down.min_levels_of_separation = 1
    AND up.descendant_concept_id IN (SELECT concept_id FROM {{ given('concepts') }} AS concepts)
