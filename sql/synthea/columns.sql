{# What the event tables have in common. `kind` begins the names of a table's concept columns. #}
{% macro event(table, kind, start) %}
row_number() OVER () AS {{ (table + '_id') | identifier }},
person_id, visit_occurrence_id,
concept_id AS {{ (kind + '_concept_id') | identifier }},
CAST(start AS DATE) AS {{ (start + '_date') | identifier }},
start AS {{ (start + '_datetime') | identifier }},
{{ ehr() }} AS {{ (kind + '_type_concept_id') | identifier }},
code AS {{ (kind + '_source_value') | identifier }},
source_concept_id AS {{ (kind + '_source_concept_id') | identifier }}
{% endmacro %}

{# A table's events, in an order that follows from their values alone. DuckDB numbers rows in the
   order in which they come, and a window with an order of its own would mean sorting twice. #}
{% macro events_of(table) %}
(
    FROM events JOIN routes USING (route)
    WHERE target = {{ table }}
    ORDER BY person_id, start, concept_id, code, file, stop, visit_occurrence_id, value, units, udi,
        dispenses, source_concept_id, number
)
{% endmacro %}

{% macro result() %}
number AS value_as_number, value_as_concept_id, value AS value_source_value, unit_concept_id,
units AS unit_source_value
{% endmacro %}

{# The type concept "EHR". #}
{% macro ehr() %}32817{% endmacro %}
