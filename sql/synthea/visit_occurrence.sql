{# One row for each encounter. #}
{% import 'synthea/columns.sql' as columns %}
SELECT visit_occurrence_id, person_id, visit_concept_id,
    CAST(start AS DATE) AS visit_start_date, start AS visit_start_datetime,
    CAST(COALESCE(stop, start) AS DATE) AS visit_end_date,
    COALESCE(stop, start) AS visit_end_datetime,
    {{ columns.ehr() }} AS visit_type_concept_id, id AS visit_source_value
FROM visits
ORDER BY 1
