{# One row for each code that the vocabulary has, with its concept there. #}
SELECT codes.file, codes.system, codes.code, c.concept_id, c.standard_concept
FROM ({{ concept }}) AS c
JOIN codes ON c.vocabulary_id = codes.system AND codes.spelling =
    CASE WHEN c.vocabulary_id = 'CVX' THEN ltrim(c.concept_code, '0') ELSE c.concept_code END
QUALIFY row_number() OVER (
    PARTITION BY codes.file, codes.system, codes.code
    ORDER BY c.invalid_reason IS NOT NULL, c.concept_id
) = 1
