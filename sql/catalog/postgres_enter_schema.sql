{# Prepares a migration: one at a time in a schema, with bare names belonging to that schema.
   CREATE SCHEMA IF NOT EXISTS would need the CREATE right even where the schema exists. #}
SET LOCAL standard_conforming_strings = on;
SELECT pg_advisory_xact_lock(hashtextextended('omopfeat migrate ' || {{ schema }}, 0));
SELECT set_config('search_path', quote_ident({{ schema }}), TRUE);
DO $$ BEGIN
    IF to_regnamespace(current_setting('search_path')) IS NULL THEN
        EXECUTE 'CREATE SCHEMA ' || current_setting('search_path');
    END IF;
END $$
