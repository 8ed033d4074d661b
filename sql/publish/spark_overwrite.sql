{# Replaces one cohort's partition with the given rows. Where the rows name the partition, Spark
   writes their one file aside before it swaps it in. Where the statement does, Spark deletes the
   partition first, which is right only for an empty cohort. #}
{% set id = columns.cohort_definition_id.name %}
INSERT OVERWRITE {{ table }} PARTITION ({{ id }}{% if not size %} = {{ (cohort_id | string) }}{% endif %}) BY NAME
SELECT /*+ REPARTITION(1) */ r.subject_id, r.cohort_start_date, r.cohort_end_date
    {%- if size %}, {{ cohort_id }} AS cohort_definition_id{% endif +%}
FROM {{ given('rows') }} AS r
