{# One row for each given concept that is in use: the people who have it, as a record's concept or
   its source concept. #}
SELECT t.concept_id, COUNT(DISTINCT t.person_id) AS people
FROM (
{% for domain in cdm.domains() %}
{% for column in ('concept_id', 'source_concept_id') %}
{% set concept %}t.{{ column | identifier }}{% endset %}
    SELECT {{ concept }} AS concept_id, t.person_id
    FROM {{ cdm.events(domain, 'source_concept_id') }} AS t
    WHERE {{ db.one_of(concept, concept_ids) }}
    UNION ALL
{% endfor %}
{% endfor %}
    SELECT CAST(NULL AS BIGINT) AS concept_id, CAST(NULL AS BIGINT) AS person_id WHERE FALSE
) AS t
GROUP BY t.concept_id
