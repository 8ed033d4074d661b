{# One row for each of the given people whom the CDM lacks. #}
SELECT g.person_id
FROM {{ given('people') }} AS g
WHERE NOT EXISTS (
    SELECT 1 FROM {{ cdm.table('person', 'person_id') }} AS p WHERE p.person_id = g.person_id
)
