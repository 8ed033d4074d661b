{# Removes what a results table holds of the given notes. #}
DELETE FROM {{ store.table(table) }}
WHERE note_id IN (SELECT note_id FROM {{ given('notes') }} AS notes)
