{# One row for each concept that the given names and seeds lead to, with the most direct route. A
   source concept that is found by name is not followed, since it often maps to a broader one. #}
{% import 'macros/vocabulary.sql' as v %}
{% macro has_name(column) -%}
({% for name in names %}POSITION(LOWER({{ name }}) IN LOWER({{ column }})) > 0 OR {% endfor %}FALSE)
{%- endmacro %}
{% set concept = cdm.table('concept', 'concept_id', 'concept_name', 'domain_id', 'vocabulary_id', 'concept_code') %}
WITH roots AS (
    SELECT c.concept_id, 0 AS route FROM {{ concept }} AS c WHERE c.concept_id IN ({{ seeds }})
    UNION ALL
    SELECT r.target_id, 1 FROM {{ v.maps_to(cdm) }} AS r WHERE r.source_id IN ({{ seeds }})
    UNION ALL
    SELECT c.concept_id, 2 FROM {{ concept }} AS c WHERE {{ has_name('c.concept_name' | safe) }}
    UNION ALL
    SELECT s.concept_id, 3
    FROM {{ cdm.table('concept_synonym', 'concept_id', 'concept_synonym_name') }} AS s
    WHERE {{ has_name('s.concept_synonym_name' | safe) }}
), found AS (
    SELECT f.concept_id, MIN(f.route) AS route
    FROM (
        SELECT concept_id, route FROM roots
        UNION ALL
        SELECT a.descendant_concept_id, 4
        FROM {{ cdm.table('concept_ancestor', 'ancestor_concept_id', 'descendant_concept_id') }} AS a
        WHERE a.ancestor_concept_id IN (SELECT concept_id FROM roots)
    ) AS f
    WHERE f.concept_id <> 0
    GROUP BY f.concept_id
), kept AS (
    SELECT DISTINCT f.concept_id, f.route, c.concept_name, c.domain_id, c.vocabulary_id,
        c.concept_code
    FROM found AS f
    JOIN {{ concept }} AS c ON c.concept_id = f.concept_id
{% if domains %}
    WHERE LOWER(c.domain_id) IN ({{ domains }})
{% endif %}
)
SELECT CAST(k.concept_id AS BIGINT) AS concept_id, k.concept_name AS name, k.domain_id AS domain,
    k.vocabulary_id AS vocabulary, k.concept_code AS code, k.route
FROM kept AS k
{# The line of the concept that it maps to already covers a source concept. #}
WHERE NOT EXISTS (
    SELECT 1
    FROM {{ v.maps_to(cdm) }} AS r
    JOIN kept AS target ON target.concept_id = r.target_id
    WHERE r.source_id = k.concept_id AND r.target_id <> r.source_id
)
LIMIT {{ limit }}
