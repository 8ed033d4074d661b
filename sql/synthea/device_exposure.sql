{# One row for each event that belongs in device_exposure. #}
{% import 'synthea/columns.sql' as columns %}
SELECT {{ columns.event('device_exposure', 'device', 'device_exposure_start') }},
    CAST(stop AS DATE) AS device_exposure_end_date, stop AS device_exposure_end_datetime,
    udi AS unique_device_id
FROM {{ columns.events_of('device_exposure') }}
