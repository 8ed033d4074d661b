{# PostgreSQL could not estimate COALESCE, and would expect one row in 200. #}
{% macro is_valid(reason) -%}
({{ reason }} IS NULL OR {{ reason }} = '')
{%- endmacro %}

{# The "Maps to" relationships that are in force. #}
{% macro maps_to(cdm) -%}
(SELECT r.concept_id_1 AS source_id, r.concept_id_2 AS target_id
    FROM {{ cdm.table('concept_relationship', 'concept_id_1', 'concept_id_2', 'relationship_id', 'invalid_reason') }} AS r
    WHERE r.relationship_id = 'Maps to' AND {{ is_valid('r.invalid_reason' | safe) }})
{%- endmacro %}

{% macro ancestry(cdm) -%}
{{ cdm.table('concept_ancestor', 'ancestor_concept_id', 'descendant_concept_id', 'min_levels_of_separation') }}
{%- endmacro %}

{# Whether a concept is of the hierarchy "atc" or "ingredient". Any is of "ancestor". #}
{% macro belongs(cdm, concept_id, hierarchy) -%}
{% if hierarchy == 'ancestor' -%}
TRUE
{%- else -%}
{{ concept_id }} IN (
    SELECT c.concept_id
    FROM {{ cdm.table('concept', 'concept_id', 'vocabulary_id', 'concept_class_id') }} AS c
    WHERE {% if hierarchy == 'atc' %}c.vocabulary_id = 'ATC'{% else %}c.concept_class_id = 'Ingredient'{% endif %})
{%- endif %}
{%- endmacro %}
