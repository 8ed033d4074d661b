{# One row for each entry, concept, level and span with events: how many records there are and,
   if asked, on how many days. A level is the id of an answer concept, or 0. #}
{% import 'macros/cdm.sql' as m %}
{% import 'macros/levels.sql' as lab %}
{% call(entries) db.per_entry(given('entries'), columns, indexed) %}
SELECT e.entry, COALESCE(t.concept_id, 0) AS concept_id,
{% if domain.has_levels %}
    CAST({{ lab.level(levels, with_ranges) }} AS BIGINT) AS level,
{% endif %}
    {{ m.span(spans) }} AS span,
{% if 'days' in columns %}
    CAST(COUNT(DISTINCT t.event_date) AS INTEGER) AS days,
{% endif %}
    CAST(COUNT(*) AS INTEGER) AS records
FROM {{ entries }} {{ events }} AS t
{% if with_ranges %}
{{ lab.join_ranges(given('ranges')) }}
{% endif %}
WHERE t.person_id = e.person_id AND {{ m.in_spans(spans) }}
{% if excluded %}
    AND NOT {{ m.is_matched(excluded) }}
{% endif %}
{% if only is not none %}
    AND t.concept_id IN ({{ only }})
{% endif %}
GROUP BY 1, 2, 3{% if domain.has_levels %}, 4{% endif +%}
{% endcall %}
