{# Adds the given rows to a table of DuckDB or Spark, by column name. #}
INSERT INTO {{ table }} BY NAME
SELECT * FROM {{ given('rows') }}
