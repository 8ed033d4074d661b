{# Limits how long this transaction waits for a lock, and how long it holds its own once its
   client has fallen silent. #}
{% import 'publish/macros_' ~ store.session.engine ~ '.sql' as engine %}
{{ engine.time_limits(wait_seconds, idle_seconds) }}
