{# Limits how long this transaction waits for a lock, and how long it holds its own once its
   client has fallen silent. #}
{{ db.time_limits(wait_seconds, idle_seconds) }}
