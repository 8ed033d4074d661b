{# One row for each person and observation period, or for the person alone if there is none: their
   case-defining events, and the first and last index date that each criterion allows. #}
{% import 'macros/cdm.sql' as m %}
{% macro birthday(years) -%}
make_date(CAST(p.birth_year + {{ years }} AS INTEGER), CAST(p.birth_month AS INTEGER), 1)
        + CAST(p.birth_day - 1 AS INTEGER)
{%- endmacro %}
{% macro first_events(matches) -%}
(
    SELECT t.person_id, MIN(t.event_date) AS first_date, COUNT(DISTINCT t.event_date) AS days
    FROM {{ m.matched_events(cdm, matches) }} AS t
    GROUP BY t.person_id
)
{%- endmacro %}
WITH people AS (
    SELECT p.person_id, CAST(COALESCE(MIN(p.gender_concept_id), 0) AS BIGINT) AS sex,
        MIN(CASE WHEN p.year_of_birth BETWEEN 1 AND 9000 THEN p.year_of_birth END) AS birth_year,
        COALESCE(MIN(CASE WHEN p.month_of_birth BETWEEN 1 AND 12 THEN p.month_of_birth END), 1)
            AS birth_month,
        COALESCE(MIN(CASE WHEN p.day_of_birth BETWEEN 1 AND 31 THEN p.day_of_birth END), 1)
            AS birth_day
    FROM {{ cdm.table('person', 'person_id', 'gender_concept_id', 'year_of_birth', 'month_of_birth', 'day_of_birth') }} AS p
    WHERE p.person_id IS NOT NULL
    GROUP BY p.person_id
), periods AS (
    SELECT DISTINCT o.person_id, o.observation_period_start_date AS observed_from,
        o.observation_period_end_date AS observed_to
    FROM {{ cdm.table('observation_period', 'person_id', 'observation_period_start_date', 'observation_period_end_date') }} AS o
    WHERE o.observation_period_start_date <= o.observation_period_end_date
)
SELECT CAST(p.person_id AS BIGINT) AS person_id, p.sex, CAST(p.birth_year AS BIGINT) AS birth_year,
    c.first_date AS case_date, COALESCE(c.days, 0) AS case_days,
    ever.first_date IS NOT NULL AS excluded, earlier.first_date AS excluded_after,
{% if age %}
    {{ birthday(age[0]) }} AS aged_from,
    {{ birthday(age[1] + 1) }} - 1 AS aged_to,
{% endif %}
    o.observed_from, o.observed_to
FROM people AS p
LEFT JOIN periods AS o ON o.person_id = p.person_id
LEFT JOIN {{ first_events(cases) }} AS c ON c.person_id = p.person_id
LEFT JOIN {{ first_events(exclude) }} AS ever ON ever.person_id = p.person_id
LEFT JOIN {{ first_events(exclude_before) }} AS earlier ON earlier.person_id = p.person_id
