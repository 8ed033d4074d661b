{# One row for each event that belongs in measurement. #}
{% import 'synthea/columns.sql' as columns %}
SELECT {{ columns.event('measurement', 'measurement', 'measurement') }},
    {{ columns.result() }}
FROM {{ columns.events_of('measurement') }}
