{# Adds the rows of one stored version of a cohort to an OHDSI cohort table. #}
INSERT INTO {{ table }} ({{ columns.cohort_definition_id.name }}, {{ columns.subject_id.name }},
    {{ columns.cohort_start_date.name }}, {{ columns.cohort_end_date.name }})
SELECT cohort_definition_id, subject_id, cohort_start_date, cohort_end_date
FROM {{ store.table('cohort_history') }}
WHERE cohort_definition_id = {{ cohort_id }} AND rows_version = {{ rows_version }}
