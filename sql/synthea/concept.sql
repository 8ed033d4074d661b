{# One row for each local concept. #}
SELECT concept_id, name AS concept_name, domain AS domain_id, system AS vocabulary_id,
    'Undefined' AS concept_class_id, code AS concept_code,
    DATE '1970-01-01' AS valid_start_date, DATE '2099-12-31' AS valid_end_date
FROM local_concepts
ORDER BY 1
