{# One row if any concept lies below a concept of a hierarchy, and none otherwise. #}
{% import 'macros/vocabulary.sql' as v %}
SELECT 1 AS found
FROM {{ v.ancestry(cdm) }} AS a
WHERE a.ancestor_concept_id <> a.descendant_concept_id
    AND {{ v.belongs(cdm, 'a.ancestor_concept_id' | safe, hierarchy) }}
LIMIT 1
