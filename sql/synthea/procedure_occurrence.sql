{# One row for each event that belongs in procedure_occurrence. #}
{% import 'synthea/columns.sql' as columns %}
SELECT {{ columns.event('procedure_occurrence', 'procedure', 'procedure') }},
    CAST(stop AS DATE) AS procedure_end_date, stop AS procedure_end_datetime
FROM {{ columns.events_of('procedure_occurrence') }}
