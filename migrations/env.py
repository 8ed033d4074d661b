"""Alembic's entry point. `omopfeat.results.schema` hands it a connection that is inside the
results schema, so migrations use bare table names."""

from alembic import context

context.configure(
    connection=context.config.attributes["connection"],
    version_table=context.config.attributes["version_table"],
    version_table_pk=False,
)
context.run_migrations()
