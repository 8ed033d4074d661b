{# One row for each patient. Every id here follows from the values, never from the order of rows. #}
SELECT row_number() OVER (ORDER BY id) AS person_id, *
FROM patients
