{# One row for each condition concept, and for each source value of the unmapped conditions. #}
SELECT COALESCE(t.concept_id, 0) AS concept_id,
    CASE WHEN COALESCE(t.concept_id, 0) = 0 THEN TRIM(t.source_value) END AS source_value,
    COUNT(DISTINCT t.person_id) AS people
FROM {{ cdm.events(domain, 'source_value') }} AS t
WHERE (t.concept_id <> 0 OR TRIM(t.source_value) <> '')
{% if sample.given %}
    AND t.person_id IN (SELECT person_id FROM {{ given('people') }} AS people)
{% endif %}
GROUP BY 1, 2
