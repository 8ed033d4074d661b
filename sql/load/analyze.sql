{# Gives the planner statistics for a new table. #}
ANALYZE {{ name }}
