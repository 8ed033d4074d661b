{# One row for each patient whom a file mentions and the patients file does not. #}
SELECT patient FROM {{ file | identifier }} EXCEPT SELECT id FROM patients
