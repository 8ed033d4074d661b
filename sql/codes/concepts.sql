{# One row for each concept that the given items stand for: the item if the vocabulary has it, and
   as the item asks, its descendants and the concepts that map to any of those. #}
{% import 'macros/vocabulary.sql' as v %}
WITH items AS (
    SELECT * FROM {{ given('items') }} AS items
), family AS (
    SELECT i.concept_id, i.mapped, FALSE AS in_hierarchy
    FROM items AS i
    JOIN {{ cdm.table('concept', 'concept_id') }} AS c ON c.concept_id = i.concept_id
    UNION ALL
    SELECT a.descendant_concept_id, i.mapped, TRUE
    FROM items AS i
    JOIN {{ cdm.table('concept_ancestor', 'ancestor_concept_id', 'descendant_concept_id') }} AS a
        ON a.ancestor_concept_id = i.concept_id
    WHERE i.descendants
)
SELECT concept_id, in_hierarchy FROM family
UNION
SELECT r.source_id, FALSE
FROM {{ v.maps_to(cdm) }} AS r
WHERE r.target_id IN (
    SELECT concept_id FROM family WHERE mapped UNION SELECT concept_id FROM items WHERE mapped
)
