{# One row for each concept with the name, code or id that is searched for, closest first. #}
{% import 'search/text.sql' as s %}
SELECT c.concept_id, c.concept_name AS name, c.vocabulary_id, c.concept_code AS code,
    LOWER(c.domain_id) AS domain, COALESCE(c.standard_concept = 'S', FALSE) AS standard
FROM {{ cdm.table('concept', 'concept_id', 'concept_name', 'vocabulary_id', 'concept_code', 'domain_id', 'standard_concept') }} AS c
WHERE c.concept_id <> 0 AND (
    {{ s.has_words('c.concept_name' | safe, words) }}
    OR {{ s.has_code('c.concept_code' | safe, code) }}
    OR c.concept_id = {{ concept_id }}
)
ORDER BY standard DESC, LENGTH(c.concept_name), c.concept_id
LIMIT {{ most }}
