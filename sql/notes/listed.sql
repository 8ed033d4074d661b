{# One row for each entry and each note in its span of days, without the note's text. #}
{% import 'macros/cdm.sql' as m %}
{% import 'notes/macros.sql' as n %}
SELECT e.entry, t.person_id, t.note_id, {{ m.day_of('t.event_date') }} AS day,
    {%+ if sized %}COALESCE(LENGTH(t.note_text), 0){% else %}0{% endif %} AS size
FROM {{ given('entries') }} AS e
JOIN {{ notes }} AS t ON t.person_id = e.person_id
WHERE {{ m.in_spans(spans) }} AND {{ n.of_type(types) }}
