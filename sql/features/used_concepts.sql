{# One row for each concept that a table records for the given people, with the number of records. #}
SELECT t.concept_id, COUNT(*) AS records
FROM {{ cdm.events(domain) }} AS t
WHERE t.concept_id <> 0 AND t.person_id IN (SELECT person_id FROM {{ given('people') }} AS people)
GROUP BY t.concept_id
