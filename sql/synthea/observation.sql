{# One row for each event that belongs in observation. #}
{% import 'synthea/columns.sql' as columns %}
SELECT {{ columns.event('observation', 'observation', 'observation') }},
    {{ columns.result() }}, CASE WHEN number IS NULL THEN value END AS value_as_string
FROM {{ columns.events_of('observation') }}
