-- Twenty people each get $n more events, on days of their observation periods: three fifths are
-- measurements, a fifth conditions and a fifth drugs. Each copies a random record.
CREATE TEMP MACRO drawn(source, fifths) AS TABLE
    WITH records AS (SELECT row_number() OVER () - 1 AS n, * FROM query_table(source)),
    draws AS MATERIALIZED (
        SELECT person_id,
            CAST(hash(i * 104729 + person_id) % (SELECT count(*) FROM records) AS BIGINT) AS n,
            observation_period_start_date + CAST(
                hash(i * 7919 + person_id)
                % (observation_period_end_date - observation_period_start_date) AS INT) AS day
        FROM (FROM cdm.observation_period ORDER BY person_id LIMIT 20),
            range($n * fifths // 5) AS t (i))
    SELECT r.* EXCLUDE (n) REPLACE (d.person_id AS person_id), day
    FROM draws AS d JOIN records AS r USING (n) ORDER BY d.person_id, day;

INSERT INTO cdm.measurement
SELECT * EXCLUDE (day) REPLACE (day AS measurement_date, day AS measurement_datetime)
FROM drawn('cdm.measurement', 3);

INSERT INTO cdm.condition_occurrence
SELECT * EXCLUDE (day) REPLACE (day AS condition_start_date, day AS condition_start_datetime)
FROM drawn('cdm.condition_occurrence', 1);

INSERT INTO cdm.drug_exposure
SELECT * EXCLUDE (day)
    REPLACE (day AS drug_exposure_start_date, day + 29 AS drug_exposure_end_date)
FROM drawn('cdm.drug_exposure', 1);
