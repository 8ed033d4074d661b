{# One row for each person who has one of the given record numbers. #}
SELECT DISTINCT TRIM(p.person_source_value) AS person, p.person_id
FROM {{ cdm.table('person', 'person_id', 'person_source_value') }} AS p
WHERE TRIM(p.person_source_value) IN (SELECT person FROM {{ given('people') }} AS people)
