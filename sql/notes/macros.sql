{# What the queries on notes share. #}
{% import 'macros/vocabulary.sql' as v %}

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

{# Tells whether the text of the note t has changed. #}
{% macro digest() -%}
MD5(COALESCE(t.note_text, ''))
{%- endmacro %}

{# The valid concepts of some domains that a note can name: standard and local ones, and classes and
   brands of drugs. A drug with a number in its name is a product, which would split the mentions
   of its ingredient by dose. #}
{% macro nameable(cdm, domains, first_local) -%}
(SELECT c.concept_id, c.concept_name, c.domain_id, COALESCE(c.standard_concept, '') = 'S' AS standard
    FROM {{ cdm.table('concept', 'concept_id', 'concept_name', 'domain_id', 'concept_class_id', 'standard_concept', 'invalid_reason') }} AS c
    WHERE c.domain_id IN ({{ domains }}) AND {{ v.is_valid('c.invalid_reason' | safe) }}
        AND (c.standard_concept = 'S' OR c.concept_id >= {{ first_local }} OR c.concept_id < 0
            OR c.domain_id = 'Drug' AND (c.standard_concept = 'C' OR c.concept_class_id = 'Brand Name'))
        AND (c.domain_id <> 'Drug' OR COALESCE(c.concept_class_id, '') = 'Ingredient'
            OR NOT {{ db.matches('c.concept_name' | safe, '(^| )[0-9]') }}))
{%- endmacro %}
