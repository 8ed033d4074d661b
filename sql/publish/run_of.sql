{# One row for each run whose model file has this size and digest, the first run first. #}
SELECT run_id
FROM {{ store.table('model_file') }}
WHERE CASE WHEN octet_length(content) = {{ size }} THEN {{ db.sha256('content' | safe) }} END = {{ digest }}
ORDER BY run_id
