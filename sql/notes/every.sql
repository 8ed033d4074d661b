{# One row for each note that has a person, without its text. #}
{% import 'notes/macros.sql' as n %}
SELECT t.person_id, t.note_id, COALESCE(LENGTH(t.note_text), 0) AS size
{%- if with_digest %}, {{ n.digest() }} AS digest{% endif +%}
FROM {{ cdm.table('note', 'person_id', 'note_id', 'note_text') }} AS t
WHERE t.person_id IS NOT NULL
