{# One row for each row of the event files, with its code system under OMOP's name for it. #}
{% for file, (system, domain) in event_files.items() %}
SELECT {{ file }} AS file, p.person_id, v.visit_occurrence_id, e.start, e.stop, e.code,
    e.description, e.units, e.udi, e.dispenses, e.value,
    CASE
        {% if file == 'allergies' %}
        {# Under the drug's own code, an allergy to it would be found as a use of it. #}
        WHEN e.system ILIKE '%rxnorm%' OR lower(e.category) = 'medication' THEN 'Synthea Allergy'
        {% endif %}
        WHEN e.system ILIKE '%snomed%' THEN 'SNOMED'
        WHEN e.system ILIKE '%rxnorm%' THEN 'RxNorm'
        WHEN e.system ILIKE '%loinc%' THEN 'LOINC'
        WHEN e.system ILIKE '%icd%10%' THEN {{ 'ICD10PCS' if file == 'procedures' else 'ICD10CM' }}
        WHEN e.system ILIKE '%icd%9%' THEN {{ 'ICD9Proc' if file == 'procedures' else 'ICD9CM' }}
        WHEN e.system ILIKE '%ada.org%' THEN 'CDT'
        WHEN lower(e.system) <> 'unknown' THEN e.system
        {% if file == 'observations' %}
        WHEN regexp_full_match(e.code, '\d{6,}') THEN 'SNOMED'
        WHEN NOT regexp_full_match(e.code, '\d+-\d') THEN 'Synthea'
        {% endif %}
        ELSE {{ system }}
    END AS system,
    {% if file == 'observations' %}
    CASE WHEN lower(e.type) IS DISTINCT FROM 'text' AND isfinite(TRY_CAST(e.value AS DOUBLE))
        THEN TRY_CAST(e.value AS DOUBLE) END AS number,
    CASE WHEN number IS NOT NULL OR lower(e.category) IN ('laboratory', 'vital-signs')
        THEN 'Measurement' ELSE {{ domain }} END AS domain
    {% else %}
    CAST(NULL AS DOUBLE) AS number, {{ domain }} AS domain
    {% endif %}
FROM {{ file | identifier }} AS e
JOIN people AS p ON p.id = e.patient
LEFT JOIN visits AS v ON v.id = e.encounter
{% if not loop.last %}
UNION ALL
{% endif %}
{% endfor %}
