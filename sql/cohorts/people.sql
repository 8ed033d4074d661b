{# One row for each of the given people. Where the CDM repeats a person, the least value wins. #}
{% set columns = ['year_of_birth', 'month_of_birth', 'day_of_birth', 'gender_concept_id', 'race_concept_id'] %}
SELECT p.person_id
{% for column in columns %}
    , CAST(MIN(p.{{ column | identifier }}) AS BIGINT) AS {{ column | identifier }}
{% endfor %}
FROM {{ cdm.table('person', 'person_id', *columns) }} AS p
WHERE p.person_id IN (SELECT person_id FROM {{ given('people') }} AS people)
GROUP BY p.person_id
