{# One row for each of the given people: the number under which their chart is filed. #}
SELECT p.person_id, MIN(p.person_source_value) AS record_number
FROM {{ cdm.table('person', 'person_id', 'person_source_value') }} AS p
WHERE p.person_id IN (SELECT person_id FROM {{ given('people') }} AS people)
GROUP BY p.person_id
