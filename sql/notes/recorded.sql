{# One row for each row of NOTE_NLP that has a concept and belongs to one of the given notes. #}
SELECT t.note_id, t.note_nlp_concept_id AS concept_id,
    COALESCE(t.section_concept_id, 0) AS section_concept_id,
    COALESCE(t.term_exists, '') AS term_exists, COALESCE(t.term_temporal, '') AS term_temporal,
    COALESCE(t.term_modifiers, '') AS term_modifiers
FROM {{ cdm.table('note_nlp', 'note_id', 'note_nlp_concept_id', 'section_concept_id', 'term_exists', 'term_temporal', 'term_modifiers') }} AS t
WHERE t.note_nlp_concept_id <> 0
    AND t.note_id IN (SELECT note_id FROM {{ given('notes') }} AS notes)
