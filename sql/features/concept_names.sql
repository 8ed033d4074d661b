{# One row for each of the given concepts that the vocabulary has. #}
SELECT c.concept_id, MIN(c.concept_name) AS name
{%- for column in columns %}, MIN(c.{{ column | safe }}) AS {{ column | safe }}{% endfor +%}
FROM {{ cdm.table('concept', 'concept_id', 'concept_name', *columns) }} AS c
WHERE c.concept_id IN (SELECT concept_id FROM {{ given('concepts') }} AS concepts)
GROUP BY c.concept_id
