{# One row. Its dates are that of the last record, so that the same export gives the same CDM. #}
SELECT 'Synthea' AS cdm_source_name, 'Synthea' AS cdm_source_abbreviation,
    'Simulated patients from a Synthea CSV export' AS source_description,
    'omopfeat load' AS cdm_etl_reference, '5.4' AS cdm_version, 756265 AS cdm_version_concept_id,
    (SELECT CAST(max(start) AS DATE) FROM events) AS source_release_date,
    (SELECT CAST(max(start) AS DATE) FROM events) AS cdm_release_date,
    (SELECT max(vocabulary_version) FROM ({{ vocabulary }}) WHERE vocabulary_id = 'None')
        AS vocabulary_version
