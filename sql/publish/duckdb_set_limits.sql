{# Sets the memory and threads that DuckDB may use. Each thread needs memory of its own. #}
SET threads = {{ threads }};
SET memory_limit = {{ memory }}
