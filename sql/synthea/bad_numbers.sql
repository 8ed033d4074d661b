{# One row for each result that is said to be numeric and cannot be read as a number. #}
SELECT DISTINCT answer FROM kinds WHERE is_numeric AND answer IS NOT NULL
