{# Keeps a query's rows in the workspace. #}
CREATE TABLE {{ name | identifier }} AS {{ rows }}
