{# Opens a transaction. Every setting is LOCAL, so none outlives it behind a pooler. #}
{% if writing %}
BEGIN ISOLATION LEVEL READ COMMITTED;
{% else %}
BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;
{% endif %}
{% if snapshot %}
SET TRANSACTION SNAPSHOT {{ snapshot }};
{% endif %}
{% if timeout %}
SET LOCAL statement_timeout = {{ (timeout * 1000) | round(method='ceil') | int }};
{% endif %}
SET LOCAL standard_conforming_strings = on;
SET LOCAL datestyle = 'ISO, YMD';
SET LOCAL jit = off;
{# Parameters have no statistics, and the planner would sort a whole table to join it to one. #}
SET LOCAL enable_mergejoin = off;
SET LOCAL work_mem = '64MB'
