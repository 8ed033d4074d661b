{# One row for each record and each of its routes. It reads the files a second time, which takes a
   third as long as keeping their text from the first. #}
SELECT r.route, p.person_id, v.visit_occurrence_id, e.start, e.stop, e.value, e.number, e.udi,
    e.dispenses, CASE WHEN p.person_id IS NULL THEN e.patient END AS unknown_patient
FROM records AS e
JOIN routes AS r ON r.file = e.file AND r.code = e.code AND r.has_number = e.has_number
    AND r.stated_system IS NOT DISTINCT FROM e.system AND r.category IS NOT DISTINCT FROM e.category
    AND r.units IS NOT DISTINCT FROM e.units AND r.answer IS NOT DISTINCT FROM e.answer
LEFT JOIN people AS p ON p.id = e.patient
LEFT JOIN visits AS v ON v.id = e.encounter
