{# One row for each concept that a table records for the given people, with the number of records. #}
{% import 'macros/cdm.sql' as m %}
SELECT t.concept_id, COUNT(*) AS records
FROM {{ cdm.events(domain) }} AS t
WHERE t.concept_id <> 0 AND {{ m.of_people(given, are_many) }}
GROUP BY t.concept_id
