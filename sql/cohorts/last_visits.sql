{# One row for each person with a visit or a condition: the date of the last. #}
SELECT t.person_id, MAX(t.event_date) AS last_visit
FROM (
{% for domain in domains %}
    SELECT t.person_id, t.event_date FROM {{ cdm.events(domain) }} AS t
{% if not loop.last %}
    UNION ALL
{% endif %}
{% endfor %}
) AS t
WHERE t.person_id IS NOT NULL
GROUP BY t.person_id
