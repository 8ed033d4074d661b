{# One row for each of the given notes. The person lets an index on either column serve. #}
{% import 'notes/macros.sql' as n %}
SELECT t.note_id, COALESCE(t.note_text, '') AS text
{%- if with_digest %}, {{ n.digest() }} AS digest{% endif +%}
FROM {{ given('notes') }} AS wanted
JOIN {{ cdm.table('note', 'person_id', 'note_id', 'note_text') }} AS t
    ON t.person_id = wanted.person_id AND t.note_id = wanted.note_id
