{# One row for each of the given concepts that records have, as their concept or their source
   concept, and one for each matching source value of the other records. #}
{% import 'search/text.sql' as s %}
WITH hits AS (
    SELECT concept_id FROM {{ given('concepts') }} AS concepts
), events AS (
{% for domain in cdm.domains() %}
    SELECT {{ domain.name }} AS domain, t.person_id, COALESCE(t.concept_id, 0) AS concept_id,
        COALESCE(t.source_concept_id, 0) AS source_concept_id, t.source_value
    FROM {{ cdm.events(domain, 'source_concept_id', 'source_value') }} AS t
{% if sample.given %}
    WHERE t.person_id IN (SELECT person_id FROM {{ given('people') }} AS people)
{% endif %}
{% if not loop.last %}
    UNION ALL
{% endif %}
{% endfor %}
), found AS {{ db.MATERIALIZED }} (
    SELECT * FROM (
        {# Here IN is always a hash look-up. As a join, it can be planned as a nested loop. #}
        SELECT e.*, e.concept_id IN (SELECT concept_id FROM hits) AS by_concept,
            e.source_concept_id IN (SELECT concept_id FROM hits) AS by_source
        FROM events AS e
    ) AS e
    WHERE by_concept OR by_source OR {{ s.has_words('source_value' | safe, words) }}
        OR {{ s.has_code('source_value' | safe, code) }}
)
SELECT concept_id, source_value, MIN(domain) AS domain, COUNT(DISTINCT person_id) AS people,
    COUNT(*) AS records
FROM (
    SELECT domain, person_id, concept_id, CAST(NULL AS {{ db.TEXT }}) AS source_value
    FROM found WHERE by_concept
    UNION ALL
    SELECT domain, person_id, source_concept_id, NULL
    FROM found WHERE by_source AND source_concept_id <> concept_id
    UNION ALL
    SELECT domain, person_id, concept_id, TRIM(source_value)
    FROM found WHERE NOT by_concept AND NOT by_source
) AS uses
GROUP BY 1, 2
