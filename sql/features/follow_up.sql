{# One row for each entry and window with any observed day: the number of those days. #}
{% import 'macros/cdm.sql' as m %}
{% import 'macros/runs.sql' as runs %}
SELECT entry, window_number, CAST(SUM(last_day - first_day + 1) AS BIGINT) AS days
FROM (
{% call runs.in_windows('entry' | safe, given('windows')) %}
{% call runs.disjoint('entry' | safe) %}
        SELECT e.entry, {{ m.day_of('o.observation_period_start_date') }} AS first_day,
            LEAST({{ m.day_of('o.observation_period_end_date') }}, {{ m.day_of(m.cast(cdm.as_of, 'date')) }}) AS last_day
        FROM {{ given('entries') }} AS e
        JOIN {{ cdm.table('observation_period', 'person_id', 'observation_period_start_date', 'observation_period_end_date') }} AS o
            ON o.person_id = e.person_id
        WHERE o.observation_period_start_date <= o.observation_period_end_date
{% endcall %}
{% endcall %}
) AS observed
GROUP BY entry, window_number
