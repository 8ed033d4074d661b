{# One row: the versions of the CDM's source data and of its vocabulary, where it records them. #}
SELECT MAX(s.cdm_source_name) AS cdm_source, MAX(s.cdm_version) AS cdm_version,
    MAX(s.cdm_release_date) AS cdm_release_date,
    COALESCE((
        SELECT MAX(v.vocabulary_version)
        FROM {{ cdm.table('vocabulary', 'vocabulary_id', 'vocabulary_version') }} AS v
        WHERE v.vocabulary_id = 'None'
    ), MAX(s.vocabulary_version)) AS vocabulary_version
FROM {{ cdm.table('cdm_source', 'cdm_source_name', 'cdm_version', 'cdm_release_date', 'vocabulary_version') }} AS s
