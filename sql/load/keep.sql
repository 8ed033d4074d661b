{# Keeps a query's rows in the workspace. #}
CREATE OR REPLACE TABLE {{ name | identifier }} AS {{ rows }}
