{# Pieces of SQL that several templates share, the same on every engine. #}

{% macro cast(value, kind) -%}
CAST({{ value }} AS
{%- if kind == 'integer' %} BIGINT
{%- elif kind == 'float' %} {{ db.DOUBLE }}
{%- elif kind == 'date' %} DATE
{%- else %} {{ db.TEXT }}
{%- endif %})
{%- endmacro %}

{# Text as a date. Engines would take 03/04/20 for year 3 or 2003, and 2020 for its first day, so
   text that is short or begins with no whole year is made to fail, with the cause in the message. #}
{% macro text_date(text) -%}
CAST(CASE WHEN {{ db.matches(text, '^[0-9]{4}.{4}') }} THEN {{ text }}
    ELSE 'store dates as DATE or as YYYY-MM-DD, not as ' || {{ text }} END AS DATE)
{%- endmacro %}

{# A column of c, a user's own table, as a date, whatever its type. #}
{% macro any_date(column) -%}
{% set text %}NULLIF(TRIM(CAST(c.{{ column }} AS {{ db.TEXT }})), ''){% endset %}
{{ text_date(text) }}
{%- endmacro %}

{# A column as the kind of value that the specification asks for. One of that kind already is left
   alone, so that its index still serves. A REAL goes through text to become 5.1, not 5.0999999.
   A result such as 'positive' is no number. A range's bound such as '<5' is made to fail, since
   without it a high value would pass as normal. #}
{% macro typed(column, kind, is_bound=false) -%}
{% if column.kind == kind -%}
{{ column.name }}
{%- elif kind == 'float' and column.kind in ('text', 'padded') and not is_bound -%}
{{ db.number_or_null(column.name) }}
{%- elif kind != 'text' and column.kind in ('text', 'padded') -%}
{% set text %}NULLIF(TRIM({{ column.name }}), ''){% endset %}
{{ text_date(text) if kind == 'date' else cast(text, kind) }}
{%- elif column.kind == 'padded' -%}
RTRIM({{ column.name }})
{%- elif kind == 'float' and column.kind == 'real' -%}
{{ cast(cast(column.name, 'text'), kind) }}
{%- else -%}
{{ cast(column.name, kind) }}
{%- endif %}
{%- endmacro %}

{% macro first_of(sources, kind, is_bound=false) -%}
{% if not sources -%}
{{ cast(none, kind) }}
{%- elif sources | length == 1 -%}
{{ typed(sources[0], kind, is_bound) }}
{%- else -%}
COALESCE({{ typed(sources[0], kind) }}, {{ typed(sources[1], kind) }})
{%- endif %}
{%- endmacro %}

{# Some sites end an open period at 'infinity', which cannot be subtracted or fetched. #}
{% macro finite(date) -%}
CASE WHEN {{ date }} > DATE '9999-12-31' THEN DATE '9999-12-31' ELSE {{ date }} END
{%- endmacro %}

{# A table with plain names and types. Planners flatten it into the query around it. #}
{% macro view(table, columns, until) -%}
{% if until %}(SELECT * FROM {% endif -%}
(SELECT
{% for alias, kind, sources in columns %}
{% set value = first_of(sources, kind, alias in ('range_low', 'range_high')) %}
        {{ finite(value) if alias == 'observation_period_end_date' else value }} AS {{ alias }}{% if not loop.last %},{% endif +%}
{% endfor %}
    {%+ if table %}FROM {{ table }}{% else %}WHERE FALSE{% endif %})
{%- if until %} AS dated WHERE event_date <= {{ until }}){% endif %}
{%- endmacro %}

{# The rows of the given people, found in a way that `cdm.people.among` chooses; or of "everyone". #}
{% macro of_people(relation, given, way) -%}
(SELECT t.* FROM {{ relation }} AS t
{% if way == 'join' %}
    JOIN {{ given('people') }} AS people ON people.person_id = t.person_id
{%- elif way == 'look up' %}
    WHERE t.person_id IN (SELECT person_id FROM {{ given('people') }} AS people)
{%- elif way == 'sift' %}
    WHERE {{ db.sifted('t.person_id' | safe, given('people')) }}
{%- endif %})
{%- endmacro %}

{# Whether the event t lies in any window of the entry e. #}
{% macro in_spans(spans) -%}
t.event_date IS NOT NULL
{%- if spans.first_day is not none %} AND t.event_date >= e.index_date + {{ spans.first_day }}{% endif %}
{%- if spans.last_day is not none %} AND t.event_date <= e.index_date + {{ spans.last_day }}{% endif %}
{%- endmacro %}

{# A date as days from the index date of the entry e. #}
{% macro day_of(date) -%}
{{ db.days(date | safe, 'e.index_date' | safe) }}
{%- endmacro %}

{# The span of the entry e that holds the event t. #}
{% macro span(spans) -%}
{% if spans.edges %}{{ db.by_span(day_of('t.event_date'), spans.edges, range(spans.edges | length + 1) | list) }}{% else %}0{% endif %}
{%- endmacro %}

{% macro coded_events(cdm, domain) -%}
{{ cdm.events(domain, 'source_concept_id', 'source_value', 'value_as_number') }}
{%- endmacro %}

{# All that decides whether the event t belongs to a code set, as one text. #}
{% macro coding(changeover) -%}
concat_ws('|', COALESCE(t.concept_id, 0), COALESCE(t.source_concept_id, 0),
    CASE WHEN t.value_as_number IS NULL THEN 0 ELSE 1 END,
    {%+ if changeover %}CASE WHEN t.event_date >= {{ changeover }} THEN 1 ELSE 0 END{% else %}0{% endif %},
    COALESCE(t.source_value, ''))
{%- endmacro %}

{# Whether the event t is one of the matched ones. Its concept spares most rows the text. #}
{% macro is_matched(matched) -%}
{% set candidate -%}
CASE WHEN {{ db.one_of('COALESCE(t.concept_id, 0)' | safe, matched.concept_ids) }}
    THEN {{ coding(matched.changeover) }} END
{%- endset %}
COALESCE({{ db.one_of(candidate, matched.codings) }}, FALSE)
{%- endmacro %}

{# The person and date of each event of a code set, from every table that has one. #}
{% macro matched_events(cdm, matches) -%}
(
{% for domain, matched in matches.items() %}
    SELECT t.person_id, t.event_date
    FROM {{ coded_events(cdm, domain) }} AS t
    WHERE {{ is_matched(matched) }}
{% if not loop.last %}
    UNION ALL
{% endif %}
{% else %}
    SELECT CAST(NULL AS BIGINT) AS person_id, CAST(NULL AS DATE) AS event_date WHERE FALSE
{% endfor %}
)
{%- endmacro %}
