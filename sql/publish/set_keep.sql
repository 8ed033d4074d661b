{# Changes how many publications of a cohort are kept, which its latest one records. #}
UPDATE {{ store.table('publication') }}
SET keep = {{ keep }}
WHERE cohort_definition_id = {{ cohort_id }} AND version = {{ version }}
