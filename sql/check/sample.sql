{# The rows of a relation that stand for all of it: its first ones, or those of the sample. #}
{% macro rows(relation, sample, first_rows, given) -%}
(SELECT * FROM {{ relation }} AS t
{% if first_rows %}
    LIMIT {{ first_rows }}
{% elif sample.given %}
    WHERE t.person_id IN (SELECT person_id FROM {{ given('people') }} AS people)
{% endif %}
)
{%- endmacro %}
