{# One row: the most memory that DuckDB may use, as text that SET accepts. #}
SELECT current_setting('memory_limit') AS size
