{# Creates a schema. #}
CREATE SCHEMA IF NOT EXISTS {{ name }}
