{# One row for each event that belongs in condition_occurrence. #}
{% import 'synthea/columns.sql' as columns %}
SELECT {{ columns.event('condition_occurrence', 'condition', 'condition_start') }},
    CAST(stop AS DATE) AS condition_end_date, stop AS condition_end_datetime
FROM {{ columns.events_of('condition_occurrence') }}
