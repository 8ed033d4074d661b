{# One row for each run whose model file has this size and digest, the first run first. #}
{% import 'publish/macros_' ~ store.session.engine ~ '.sql' as engine %}
SELECT run_id
FROM {{ store.table('model_file') }}
WHERE CASE WHEN octet_length(content) = {{ size }} THEN {{ engine.sha256('content' | safe) }} END = {{ digest }}
ORDER BY run_id
