{# One row for each test and unit: the 5th and 95th percentile of the given people's values. #}
{% import 'macros/cdm.sql' as m %}
{% import 'macros/levels.sql' as lab %}
{% set events = cdm.events(domain, 'value_as_number', 'unit_concept_id', 'unit_source_value') %}
SELECT t.concept_id, COALESCE(t.unit_concept_id, 0) AS unit_concept_id,
    CASE WHEN COALESCE(t.unit_concept_id, 0) = 0 THEN {{ lab.unit_text() }} ELSE '' END AS unit,
    PERCENTILE_CONT(0.05) WITHIN GROUP (ORDER BY CAST(t.value_as_number AS {{ db.DOUBLE }})) AS low,
    PERCENTILE_CONT(0.95) WITHIN GROUP (ORDER BY CAST(t.value_as_number AS {{ db.DOUBLE }})) AS high
FROM {{ m.of_people(events, given, way) }} AS t
WHERE t.concept_id <> 0 AND t.value_as_number <> 'NaN'
GROUP BY 1, 2, 3
HAVING COUNT(DISTINCT t.person_id) >= {{ fewest_people }}
