{# The records t of the entries e, as a `Scan` of features/scans.py links them to features. #}
{% import 'macros/cdm.sql' as m %}

{% macro feature(scan) -%}
{% if scan.links is none %}CAST(1 AS BIGINT){% else %}k.feature{% endif %}
{%- endmacro %}

{# FROM and WHERE. A record comes once for each feature, since no link is listed twice. #}
{% macro records(cdm, scan, entries, given) -%}
FROM {{ db.events_of(entries, cdm.events(scan.domain, *scan.columns)) }}
{% if scan.by_coding %}
    JOIN {{ given(scan.name) }} AS k ON k.coding = {{ m.coding(scan.changeover) }}
        AND k.concept_id = COALESCE(t.concept_id, 0)
{% elif scan.links is not none %}
    JOIN {{ given(scan.name) }} AS k ON k.concept_id = t.concept_id
{% endif %}
    WHERE TRUE
{%- for matched in scan.without %} AND NOT {{ m.is_matched(matched) }}{% endfor %}
{%- endmacro %}
