{# One row for each page of the concepts that notes can name: its lowest and highest id. #}
{% import 'notes/macros.sql' as n %}
SELECT MIN(concept_id) AS first_id, MAX(concept_id) AS last_id
FROM (
    SELECT concept_id, ROW_NUMBER() OVER (ORDER BY concept_id) - 1 AS place
    FROM {{ n.nameable(cdm, domains, first_local) }} AS c
    WHERE concept_id IS NOT NULL
) AS numbered
GROUP BY place - place % {{ page_size }}
