{# The level of the measurement t. #}

{# Its unit as text. It is empty only where there is no unit at all. #}
{% macro unit_text() -%}
COALESCE(NULLIF(LOWER(TRIM(t.unit_source_value)), ''),
    CASE WHEN COALESCE(t.unit_concept_id, 0) = 0 THEN '' END)
{%- endmacro %}

{# Its value against a range, or null without a value or a usable range. NaN, which sorts above
   every number, is no value. The usual cases are tested first, for speed. #}
{% macro against_range(low, high, levels) -%}
{% set real_low %}NULLIF({{ low }}, 'NaN'){% endset %}
CASE WHEN {{ low }} < t.value_as_number AND t.value_as_number < {{ high }} THEN {{ levels.normal[0] }}
    WHEN t.value_as_number <> 'NaN' AND ({{ low }} < {{ high }}
        OR COALESCE({{ real_low }}, {{ high }}) <> 'NaN'
        AND NOT COALESCE({{ real_low }} > {{ high }} OR {{ low }} = 0 AND {{ high }} = 0, FALSE))
    THEN CASE WHEN t.value_as_number < {{ real_low }} THEN {{ levels.low[0] }}
        WHEN t.value_as_number > {{ high }} THEN {{ levels.high[0] }} ELSE {{ levels.normal[0] }} END END
{%- endmacro %}

{# A fallback range is for a unit's concept or, failing that, for its text. #}
{% macro join_ranges(ranges) -%}
LEFT JOIN {{ ranges }} AS by_id ON by_id.concept_id = t.concept_id
    AND by_id.unit_concept_id = NULLIF(t.unit_concept_id, 0)
LEFT JOIN {{ ranges }} AS by_text ON by_text.concept_id = t.concept_id
    AND by_text.unit_concept_id = 0 AND by_text.unit = {{ unit_text() }}
{%- endmacro %}

{# The first that there is: a flag, the recorded range, a fallback range, any other answer. #}
{% macro level(levels, with_ranges) -%}
COALESCE(
    CASE WHEN t.value_as_concept_id <> 0 THEN CASE t.value_as_concept_id
{% for flags in levels.values() %}
       {% for flag in flags %} WHEN {{ flag }} THEN {{ flags[0] }}{% endfor +%}
{% endfor %}
    END END,
    {{ against_range('t.range_low' | safe, 't.range_high' | safe, levels) }},
{% if with_ranges %}
    {{ against_range('by_id.low' | safe, 'by_id.high' | safe, levels) }},
    {{ against_range('by_text.low' | safe, 'by_text.high' | safe, levels) }},
{% endif %}
    t.value_as_concept_id, 0)
{%- endmacro %}
