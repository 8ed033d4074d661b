{# One row for each concept that a table records for the given people, with the number of records. #}
{% import 'macros/cdm.sql' as m %}
SELECT t.concept_id, COUNT(*) AS records
FROM {{ m.of_people(cdm.events(domain), given, way) }} AS t
WHERE t.concept_id <> 0
GROUP BY t.concept_id
