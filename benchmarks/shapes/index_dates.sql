-- Each person has $n index dates, spread over the two years around their own.
CREATE OR REPLACE TABLE cdm.cohort AS
SELECT c.* REPLACE (cohort_start_date + shift AS cohort_start_date,
    cohort_end_date + shift AS cohort_end_date)
FROM cdm.cohort AS c, (SELECT CAST(i * 730 // $n - 365 AS INT) AS shift FROM range($n) AS t (i));
