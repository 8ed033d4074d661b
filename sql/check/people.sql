{# One row for each person whose id is a multiple of `step`. #}
SELECT DISTINCT p.person_id
FROM {{ cdm.table('person', 'person_id') }} AS p
WHERE p.person_id % {{ step }} = 0
