{# One row for each kind of record: those that are mapped alike. An export of millions of rows has a
   few thousand kinds, so all the work on text is done here. `system` is under OMOP's name for it. #}
WITH kinds AS (
    SELECT file, system AS stated_system, category, code, units, has_number, answer,
        min(description) AS description, bool_or(is_numeric) AS is_numeric, count(*) AS total
    FROM records
    GROUP BY ALL
)
SELECT *,
    CASE
        {# Under the drug's own code, an allergy to it would be found as a use of it. #}
        WHEN file = 'allergies' AND (stated_system ILIKE '%rxnorm%' OR lower(category) = 'medication')
            THEN 'Synthea Allergy'
        WHEN stated_system ILIKE '%snomed%' THEN 'SNOMED'
        WHEN stated_system ILIKE '%rxnorm%' THEN 'RxNorm'
        WHEN stated_system ILIKE '%loinc%' THEN 'LOINC'
        WHEN stated_system ILIKE '%icd%10%' THEN if(file = 'procedures', 'ICD10PCS', 'ICD10CM')
        WHEN stated_system ILIKE '%icd%9%' THEN if(file = 'procedures', 'ICD9Proc', 'ICD9CM')
        WHEN stated_system ILIKE '%ada.org%' THEN 'CDT'
        WHEN lower(stated_system) <> 'unknown' THEN stated_system
        WHEN file = 'observations' AND regexp_full_match(code, '\d{6,}') THEN 'SNOMED'
        WHEN file = 'observations' AND NOT regexp_full_match(code, '\d+-\d') THEN 'Synthea'
        ELSE usual_system
    END AS system,
    CASE WHEN file = 'observations' AND (has_number OR lower(category) IN ('laboratory', 'vital-signs'))
        THEN 'Measurement' ELSE usual_domain END AS domain
FROM kinds
JOIN (
    VALUES {% for file, usual in event_files.items() %}({{ file }}, {{ usual }}), {% endfor +%}
) AS usual (file, usual_system, usual_domain) USING (file)
