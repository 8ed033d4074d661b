{# What publishing spells in PostgreSQL's own way. Every engine defines the same macros. #}

{% macro sha256(bytes) -%}
encode(sha256({{ bytes }}), 'hex')
{%- endmacro %}

{% macro time_limits(wait_seconds, idle_seconds) -%}
SELECT set_config('lock_timeout', {{ wait_seconds ~ 's' }}, TRUE),
    set_config('idle_in_transaction_session_timeout', {{ idle_seconds ~ 's' }}, TRUE)
{%- endmacro %}
