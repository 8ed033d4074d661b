{# One row for each patient who died. The cause is the reason for the death certification. #}
{% import 'synthea/columns.sql' as columns %}
WITH certified AS (
    SELECT person_id, min(reasoncode) AS code FROM visits WHERE code = '308646001' GROUP BY person_id
), causes AS (
    SELECT code, min(concept_id) AS concept_id, min(source_concept_id) AS source_concept_id
    FROM routes
    WHERE file = 'conditions'
    GROUP BY code
)
SELECT person_id, deathdate AS death_date, {{ columns.ehr() }} AS death_type_concept_id,
    code AS cause_source_value, COALESCE(concept_id, 0) AS cause_concept_id,
    COALESCE(source_concept_id, 0) AS cause_source_concept_id
FROM people
LEFT JOIN certified USING (person_id)
LEFT JOIN causes USING (code)
WHERE deathdate IS NOT NULL
ORDER BY 1
