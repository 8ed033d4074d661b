{# What PostgreSQL spells in its own way. The rest comes from plain.sql. #}
{% import 'macros/plain.sql' as plain %}

{% macro number_or_null(text) -%}
CASE WHEN {{ text }} ~ '^\s*[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,2})?\s*$'
    THEN CAST({{ text }} AS DOUBLE PRECISION) END
{%- endmacro %}

{% macro matches(text, pattern) -%}
({{ text }} ~ {{ pattern }})
{%- endmacro %}

{% macro quotient(dividend, divisor) -%}
{{ dividend }} / {{ divisor }}
{%- endmacro %}

{# In a select list, it repeats the row for each whole number from first to last. #}
{% macro series(first, last) -%}
generate_series({{ first }}, {{ last }})
{%- endmacro %}

{# Ids come in clumps. Shown the bounds, the planner can take a full range for one row, and then join
   it in a nested loop. #}
{% macro between(first, last) -%}
BETWEEN (SELECT {{ first }}) AND (SELECT {{ last }})
{%- endmacro %}

{# A long list of ids goes as one text, since each literal takes time to parse and plan. COALESCE
   keeps it a hash table that is built once, where a join could be repeated for each entry. #}
{% macro one_of(value, items) -%}
{% if items | length <= 2000 or items | first is string -%}
{{ plain.one_of(value, items) }}
{%- else -%}
COALESCE({{ value }} IN (SELECT unnest(CAST({{ '{' ~ items | join(',') ~ '}' }} AS BIGINT[]))), FALSE)
{%- endif %}
{%- endmacro %}

{# One of the choices: the first for a value below every edge, the next from the first edge on.
   The planner builds an array with the choice for every whole number between the edges, which is
   quicker than any search. #}
{% macro by_span(value, edges, choices) -%}
COALESCE({% if edges[1:] %}(
{%- for edge in edges[1:] %}{% set start = edges[loop.index0] %}{% if not loop.first %} ||{% endif +%}
        array_fill({{ choices[loop.index] }}, ARRAY[{{ edge - start }}], ARRAY[{{ start }}])
{%- endfor %})[{{ value }}],
        {%+ endif %}CASE WHEN {{ value }} < {{ edges[0] }} THEN {{ choices[0] }} ELSE {{ choices[-1] }} END)
{%- endmacro %}

{# Runs a query that groups by the entry e. It reads from `events_of` the `entries`, and puts
   `entry` ahead of its own keys.
   Each entry's rows come back as one packed value, which is far quicker to fetch. With an index,
   grouping one entry at a time keeps the work in cache; without one, that would be quadratic. #}
{% macro per_entry(all_entries, columns, indexed) -%}
{% set packed -%}
string_agg({% for name, kind in columns.items() %}{% if not loop.first %} || {% endif %}
{%- if kind == 'i8' %}int8send{% elif kind == 'f8' %}float8send{% else %}int4send{% endif %}(g.{{ name | identifier }}){% endfor %}, '')
{%- endset %}
{% if indexed %}
SELECT e.entry, p.packed
FROM {{ all_entries }} AS e
CROSS JOIN LATERAL (
    SELECT {{ packed }} AS packed
    FROM (
{{ caller(none, '' | safe) }}
    ) AS g
) AS p
WHERE p.packed IS NOT NULL
{% else %}
SELECT g.entry, {{ packed }} AS packed
FROM (
{{ caller(all_entries, 'entry, ' | safe) }}
) AS g
GROUP BY g.entry
{% endif %}
{%- endmacro %}

{# Whether a person is one of a relation's. COALESCE makes it a hash look-up in a scan. #}
{% macro sifted(person_id, people) -%}
COALESCE({{ person_id }} IN (SELECT person_id FROM {{ people }} AS people), FALSE)
{%- endmacro %}

{# Each entry e with its person's events t. The planner has no statistics of the entries. Where it
   scans the table, it would put all of that in a hash table, were it not sifted first. #}
{% macro events_of(entries, events) -%}
{% if entries is none -%}
(SELECT * FROM {{ events }} AS t WHERE t.person_id = e.person_id) AS t
{%- else -%}
{{ plain.events_of(entries, events) }}
    AND {{ sifted('t.person_id' | safe, entries) }}
{%- endif %}
{%- endmacro %}

{# The rest is for engines that hold a results schema. #}

{% macro lock(name) -%}
SELECT pg_advisory_xact_lock(hashtextextended({{ name }}, 0))
{%- endmacro %}

{% macro sha256(bytes) -%}
encode(sha256({{ bytes }}), 'hex')
{%- endmacro %}

{% macro time_limits(wait_seconds, idle_seconds) -%}
SELECT set_config('lock_timeout', {{ wait_seconds ~ 's' }}, TRUE),
    set_config('idle_in_transaction_session_timeout', {{ idle_seconds ~ 's' }}, TRUE)
{%- endmacro %}
