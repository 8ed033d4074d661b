{# Sets the most memory that DuckDB may use. #}
SET memory_limit = {{ size }}
