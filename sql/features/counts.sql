{# One row for each entry, concept and level with events in any window: words that pack the records
   or days of each window or, if all windows are alike, their total. A level is the id of an answer
   concept, or 0. A missing concept has rows of its own as concept 0. With `scans`, events are first
   linked to features, which `concept_id` numbers. #}
{% import 'macros/cdm.sql' as m %}
{% import 'macros/levels.sql' as lab %}
{% import 'macros/scans.sql' as s %}
{% call(entries, entry) db.per_entry(given('entries'), columns, indexed) %}
{% set level %}{% if 'level' in columns %}, level{% endif %}{% endset %}
{% set feature %}{{ entry }}concept_id{{ level }}{% endset %}
SELECT {{ entry }}COALESCE(concept_id, 0) AS concept_id{{ level }},
{% if by_day %}
    CAST(SUM(records) AS INTEGER) AS records,
{% endif %}
{% for weights in packing.weights %}
    SUM({{ db.by_span('day' | safe, spans.edges, weights) }}) AS word_{{ loop.index0 }}{% if not loop.last %},{% endif +%}
{% else %}
    CAST(COUNT(*) AS INTEGER) AS total
{% endfor %}
FROM (
{% if by_day %}
SELECT {{ feature }}, day, CAST(COUNT(*) AS INTEGER) AS records
FROM (
{% endif %}
{% for scan in scans %}
    SELECT e.entry, {{ s.feature(scan) }} AS concept_id, {{ m.day_of('t.event_date') }} AS day
    {{ s.records(cdm, scan, entries, given) }} AND {{ m.in_spans(spans) }}
{% if not loop.last %}
    UNION ALL
{% endif %}
{% else %}
    SELECT e.entry, t.concept_id,
{% if domain.has_levels %}
        CAST({{ lab.level(levels, with_ranges) }} AS BIGINT) AS level,
{% endif %}
        {{ m.day_of('t.event_date') }} AS day
    FROM {{ db.events_of(entries, events) }}
{% if with_ranges %}
    {{ lab.join_ranges(given('ranges')) }}
{% endif %}
    WHERE {{ m.in_spans(spans) }}
{% if excluded %}
        AND NOT {{ m.is_matched(excluded) }}
{% endif %}
{% if only is not none %}
        AND {{ db.one_of('t.concept_id' | safe, only) }}
{% endif %}
{% endfor %}
{% if by_day %}
) AS events
GROUP BY {{ feature }}, day
{% endif %}
) AS counted
GROUP BY {{ entry }}counted.concept_id{{ level }}
{% endcall %}
