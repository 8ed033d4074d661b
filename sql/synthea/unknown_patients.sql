{# One row for each patient whom a file mentions and the patients file does not. #}
SELECT patient FROM visits WHERE person_id IS NULL
UNION
SELECT unknown_patient FROM events WHERE person_id IS NULL
