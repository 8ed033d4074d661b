{# One row for each entry, window, code and week that is not empty: the days of that week on which
   the code was recorded or, for a drug, taken. `concept_id` numbers the code; `level` is the week. #}
{% import 'macros/cdm.sql' as m %}
{% import 'macros/runs.sql' as runs %}
{% import 'macros/scans.sql' as s %}
{% set keys = 'entry, concept_id' | safe %}
{% set start %}{{ m.day_of('t.event_date') }}{% endset %}
{% set end %}GREATEST({{ start }}, COALESCE({{ m.day_of('t.drug_exposure_end_date') }}, {{ start }} + t.days_supply - 1)){% endset %}
{% call(entries, entry) db.per_entry(given('entries'), columns, false) %}
SELECT entry, window_number, concept_id, CAST(week AS BIGINT) AS level,
    CAST(SUM(LEAST(last_day, 7 * week + 6) - GREATEST(first_day, 7 * week) + 1) AS INTEGER) AS total
FROM (
SELECT parts.*, {{ db.series(db.quotient('first_day' | safe, 7), db.quotient('last_day' | safe, 7)) }} AS week
FROM (
{% call runs.in_windows(keys, given('windows')) %}
{% if points %}
    SELECT DISTINCT {{ keys }}, day AS first_day, day AS last_day
    FROM (
{% for scan in points %}
        SELECT e.entry, k.feature AS concept_id, {{ start }} AS day
        {{ s.records(cdm, scan, entries, given) }} AND {{ m.in_spans(spans) }}
{% if not loop.last %}
        UNION ALL
{% endif %}
{% endfor %}
    ) AS points
{% endif %}
{% if points and exposures %}
    UNION ALL
{% endif %}
{% if exposures %}
{% call runs.disjoint(keys) %}
        SELECT e.entry, k.feature AS concept_id, {{ start }} AS first_day,
            LEAST({{ end }}, {{ m.day_of(m.cast(cdm.as_of, 'date')) }}) AS last_day
        {{ s.records(cdm, exposures, entries, given) }}
            AND t.event_date <= e.index_date + {{ spans.last_day }} AND {{ end }} >= {{ spans.first_day }}
{% endcall %}
{% endif %}
{% endcall %}
) AS parts
) AS weeks
GROUP BY entry, window_number, concept_id, week
{% endcall %}
