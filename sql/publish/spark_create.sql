{# Creates an OHDSI cohort table in the cluster's default format. Spark puts the column that it
   is partitioned by last. #}
CREATE TABLE IF NOT EXISTS {{ name }} (
    cohort_definition_id BIGINT, subject_id BIGINT, cohort_start_date DATE, cohort_end_date DATE
)
PARTITIONED BY (cohort_definition_id)
