{# One row for each name or synonym of a page of the concepts that notes can name. A local concept
   that maps to a standard one lends it its names. Where concepts share a name, the lowest rank
   takes it: a standard concept first, then a name before a synonym, then by domain. #}
{% import 'notes/macros.sql' as n %}
{% import 'macros/vocabulary.sql' as v %}
{% set in_page = db.between(first_id, last_id) %}
WITH page AS (
    SELECT c.concept_id AS own_id, COALESCE(r.target_id, c.concept_id) AS concept_id, c.concept_name,
        CASE WHEN c.standard THEN 1 ELSE 101 END
        + CASE c.domain_id{% for domain in domains[:49] %} WHEN {{ domain }} THEN {{ loop.index0 }}{% endfor %} ELSE 49 END AS rank
    FROM {{ n.nameable(cdm, domains, first_local) }} AS c
    LEFT JOIN (
        SELECT * FROM {{ v.maps_to(cdm) }} AS r
        {# Most pages have no local concept, and are spared the table. #}
        WHERE {{ first_id < 0 or last_id >= first_local }}
            AND r.source_id {{ in_page }} AND r.target_id <> 0
            AND (r.source_id >= {{ first_local }} OR r.source_id < 0)
    ) AS r ON r.source_id = c.concept_id
    WHERE c.concept_id {{ in_page }}
)
SELECT concept_id, concept_name AS name, rank
FROM page
WHERE LENGTH(concept_name) <= {{ longest }}
UNION ALL
SELECT p.concept_id, s.concept_synonym_name, p.rank + 50
FROM {{ cdm.table('concept_synonym', 'concept_id', 'concept_synonym_name') }} AS s
JOIN page AS p ON p.own_id = s.concept_id
WHERE s.concept_id {{ in_page }}
    AND LENGTH(s.concept_synonym_name) <= {{ longest }}
