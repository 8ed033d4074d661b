{# Copies rows from files into a DuckDB table with the same columns. #}
INSERT INTO {{ name }}
SELECT * FROM ({{ rows }})
{% if by_person %}
ORDER BY person_id
{% endif %}
