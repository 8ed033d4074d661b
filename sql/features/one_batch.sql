{# One row, on which to try the executors. #}
SELECT 0 AS batch
