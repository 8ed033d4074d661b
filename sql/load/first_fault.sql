{# The first row of one file with a cell that cannot be read, if there is one. Given `suspects`,
   the first whose `column` is among them. #}
{% import 'load/cells.sql' as cells %}
SELECT "row", fault.name, fault.kind, fault.value
FROM (
    SELECT "row", CASE
    {% for c in group.columns if c.position is not none and column in (none, c.name) %}
        {% if suspects %}
        WHEN {{ cells.converted(c, group) }} IN ({{ suspects }})
        {% else %}
        WHEN ({{ cells.converted(c, group) }}) IS NULL AND NOT {{ cells.is_missing(c, group) }}
        {% endif %}
        THEN {name: {{ c.name }}, kind: {{ c.kind }}, value: {{ cells.text(c) }} }
    {% endfor %}
    END AS fault
    FROM (SELECT row_number() OVER () AS "row", * FROM ({{ cells.rows(group) }}))
)
WHERE fault IS NOT NULL
ORDER BY "row"
LIMIT 1
