{# One row for each event that belongs in drug_exposure. #}
{% import 'synthea/columns.sql' as columns %}
SELECT {{ columns.event('drug_exposure', 'drug', 'drug_exposure_start') }},
    CAST(COALESCE(stop, start) AS DATE) AS drug_exposure_end_date,
    COALESCE(stop, start) AS drug_exposure_end_datetime, CAST(stop AS DATE) AS verbatim_end_date,
    CASE WHEN dispenses > 0 THEN dispenses - 1 END AS refills
FROM {{ columns.events_of('drug_exposure') }}
