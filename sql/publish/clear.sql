{# Removes the rows that an OHDSI cohort table holds under one id. #}
DELETE FROM {{ table }}
WHERE {{ columns.cohort_definition_id.name }} = {{ cohort_id }}
