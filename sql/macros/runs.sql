{# Runs of days: rows with `first_day` and `last_day`, both included. #}

{# The same days, in runs that do not overlap where `keys` are equal: each loses the days that an
   earlier one has. GREATEST ignores the null of the first. #}
{% macro disjoint(keys) -%}
SELECT * FROM (
    SELECT {{ keys }},
        GREATEST(first_day, 1 + MAX(last_day) OVER (
            PARTITION BY {{ keys }} ORDER BY first_day, last_day
            ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
        )) AS first_day,
        last_day
    FROM (
{{ caller() }}
    ) AS overlapping
) AS trimmed
WHERE first_day <= last_day
{%- endmacro %}

{# The part of each run that lies in each window, in days from that window's start. #}
{% macro in_windows(keys, windows) -%}
SELECT {{ keys }}, w.window_number,
    GREATEST(r.first_day, w.first_day) - w.first_day AS first_day,
    LEAST(r.last_day, w.last_day) - w.first_day AS last_day
FROM (
{{ caller() }}
) AS r
JOIN {{ windows }} AS w ON r.first_day <= w.last_day AND r.last_day >= w.first_day
{%- endmacro %}
