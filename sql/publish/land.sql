{# Forgets the rows that earlier jobs sent to Spark, once this transaction commits. #}
DELETE FROM {{ store.table('cohort_history') }}
WHERE cohort_definition_id = {{ cohort_id }} AND rows_version = {{ in_flight }}
