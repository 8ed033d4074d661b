{# One row: how many rows there are, and how many have no concept. `every_value` makes DuckDB
   convert each cell behind a view, so that a bad one stops the load and not a later study. #}
SELECT count(*) AS total,
{% if concept %}
    count(*) FILTER (WHERE COALESCE({{ concept | identifier }}, 0) = 0) AS unmapped
{% else %}
    CAST(NULL AS BIGINT) AS unmapped
{% endif %}
{% if every_value %}
    , count(COLUMNS(*)) AS "values of \0"
{% endif %}
FROM {{ rows }} AS counted
