{# What the queries on notes share. #}

{# Whether the note t is of one of the types: by a concept of its type or class, or by a name. #}
{% macro of_type(types) -%}
{% if types -%}
(t.note_type_concept_id IN ({{ types.concept_ids }})
    OR t.note_class_concept_id IN ({{ types.concept_ids }})
    OR t.note_title IN ({{ types.titles }}) OR t.note_source_value IN ({{ types.titles }}))
{%- else -%}
TRUE
{%- endif %}
{%- endmacro %}
