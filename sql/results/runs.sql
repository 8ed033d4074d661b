{# One row for each run, with its chosen model and that model's test metrics. #}
SELECT r.run_id, r.created_at, r.name, r.entries, r.cases, m.method, m.window_name, m.variant,
    MAX(CASE WHEN x.metric = 'auroc' THEN x.value END) AS auroc,
    MAX(CASE WHEN x.metric = 'auprc' THEN x.value END) AS auprc
FROM {{ store.table('run') }} AS r
LEFT JOIN {{ store.table('model') }} AS m ON m.run_id = r.run_id AND m.chosen
LEFT JOIN {{ store.table('metric') }} AS x ON x.run_id = r.run_id AND x.split = 'test'
    AND x.method = m.method AND x.window_name = m.window_name AND x.variant = m.variant
GROUP BY 1, 2, 3, 4, 5, 6, 7, 8
ORDER BY r.run_id
