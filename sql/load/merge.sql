{# One row for each row of `first`, and for each row of `second` whose key `first` lacks. #}
SELECT * FROM ({{ first }})
UNION ALL
SELECT own.* FROM ({{ second }}) AS own
ANTI JOIN ({{ first }}) USING ({{ key | map('identifier') | list }})
