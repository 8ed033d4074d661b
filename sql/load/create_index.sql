{# Indexes one column of a PostgreSQL table. #}
CREATE INDEX ON {{ name }} ({{ column | identifier }})
