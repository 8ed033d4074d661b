{# Adds the given rows to a DuckDB table, by column name. #}
INSERT INTO {{ table }} BY NAME
SELECT * FROM {{ given('rows') }}
