{# One row: the memory and threads that DuckDB may use. #}
SELECT current_setting('memory_limit') AS memory, current_setting('threads') AS threads
