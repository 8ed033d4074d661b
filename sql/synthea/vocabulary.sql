{# One row for each code system of the local concepts that the vocabulary does not list. #}
SELECT DISTINCT system AS vocabulary_id,
    system || ', as far as a Synthea export uses it' AS vocabulary_name,
    'Local concepts made by omopfeat load' AS vocabulary_reference, 0 AS vocabulary_concept_id
FROM local_concepts
ANTI JOIN ({{ vocabulary }}) AS listed ON listed.vocabulary_id = system
ORDER BY 1
