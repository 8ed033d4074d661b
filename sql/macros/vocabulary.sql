{# The "Maps to" relationships that are in force. #}
{% macro maps_to(cdm) -%}
(SELECT r.concept_id_1 AS source_id, r.concept_id_2 AS target_id
    FROM {{ cdm.table('concept_relationship', 'concept_id_1', 'concept_id_2', 'relationship_id', 'invalid_reason') }} AS r
    WHERE r.relationship_id = 'Maps to' AND COALESCE(r.invalid_reason, '') = '')
{%- endmacro %}
