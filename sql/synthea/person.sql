{# One row for each patient. Exports before 2020 give an ancestry where later ones give ethnicity. #}
SELECT person_id,
    CASE upper(gender) WHEN 'M' THEN 8507 WHEN 'F' THEN 8532 ELSE 0 END AS gender_concept_id,
    year(birthdate) AS year_of_birth, month(birthdate) AS month_of_birth,
    day(birthdate) AS day_of_birth, CAST(birthdate AS TIMESTAMP) AS birth_datetime,
    CASE lower(race)
        WHEN 'white' THEN 8527
        WHEN 'black' THEN 8516
        WHEN 'asian' THEN 8515
        WHEN 'native' THEN 8657
        WHEN 'hawaiian' THEN 8557
        ELSE 0
    END AS race_concept_id,
    CASE
        WHEN 'hispanic' IN (lower(ethnicity), lower(race)) THEN 38003563
        WHEN lower(ethnicity) = 'nonhispanic' THEN 38003564
        ELSE 0
    END AS ethnicity_concept_id,
    id AS person_source_value, gender AS gender_source_value, race AS race_source_value,
    ethnicity AS ethnicity_source_value
FROM people
ORDER BY 1
