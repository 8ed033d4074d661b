{# One row for each row that an OHDSI cohort table holds under one id. #}
SELECT CAST({{ columns.subject_id.name }} AS BIGINT) AS subject_id,
    CAST({{ columns.cohort_start_date.name }} AS DATE) AS cohort_start_date,
    CAST({{ columns.cohort_end_date.name }} AS DATE) AS cohort_end_date
FROM {{ table }}
WHERE {{ columns.cohort_definition_id.name }} = {{ cohort_id }}
