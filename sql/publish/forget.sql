{# Removes the rows of a cohort's history that belong to none of the given versions. #}
DELETE FROM {{ store.table(table) }}
WHERE cohort_definition_id = {{ cohort_id }} AND {{ column | identifier }} NOT IN ({{ kept }})
