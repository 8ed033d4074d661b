{# The person and date of every event of some domains. #}
{% macro dated_events(cdm, domains) -%}
(
{% for domain in domains %}
    SELECT t.person_id, t.event_date FROM {{ cdm.events(domain) }} AS t
{% if not loop.last %}
    UNION ALL
{% endif %}
{% endfor %}
)
{%- endmacro %}
