{# Replaces one cohort's partition with the given rows. Where the statement names the partition, no
   format or setting can touch another, but Parquet deletes it before the write. A staged write has
   the rows name it, and swaps their one file in at the end. #}
{% set id = columns.cohort_definition_id.name %}
{% if staged %}
INSERT OVERWRITE {{ table }} WITH (partitionOverwriteMode = 'dynamic') PARTITION ({{ id }}) BY NAME
{% else %}
INSERT OVERWRITE {{ table }} PARTITION ({{ id }} = {{ cohort_id | string }}) BY NAME
{% endif %}
SELECT /*+ REPARTITION(1) */ r.subject_id, r.cohort_start_date, r.cohort_end_date
    {%- if staged %}, {{ cohort_id }} AS cohort_definition_id{% endif +%}
FROM {{ given('rows') }} AS r
