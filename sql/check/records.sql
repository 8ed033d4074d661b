{# One row: how many of a sample of an event table's records have each property. #}
{% import 'check/sample.sql' as sampled %}
{% import 'macros/levels.sql' as l %}
{% set columns = ['source_concept_id', 'source_value', 'value_as_number', 'value_as_concept_id', 'range_low', 'range_high'] %}
SELECT COUNT(*) AS records,
    COUNT(CASE WHEN COALESCE(t.concept_id, 0) = 0 THEN 1 END) AS unmapped,
    COUNT(*) - COUNT(t.event_date) AS undated,
    COUNT(t.value_as_number) AS numbers,
    COUNT(CASE WHEN t.value_as_number IS NOT NULL AND (t.value_as_concept_id IN ({{ flags }})
        OR {{ l.against_range('t.range_low' | safe, 't.range_high' | safe, levels) }} IS NOT NULL
    ) THEN 1 END) AS ranged
FROM {{ sampled.rows(cdm.events(domain, *columns), sample, first_rows, given) }} AS t
