"""The version of a results schema, and bringing it up to date."""

from functools import cache

from omopfeat import resources
from omopfeat.cdm.catalog import Catalog
from omopfeat.errors import InputError
from omopfeat.progress import step
from omopfeat.warehouse import Query, Session, Warehouse

VERSION_TABLE = "omopfeat_version"


@cache
def revisions() -> list[str]:
    """Oldest first. They are read from file names, since importing Alembic is slow."""
    files = (resources.folder("migrations") / "versions").glob("[0-9]*.py")
    return sorted(file.name.partition("_")[0] for file in files)


def inspect(session: Session, warehouse: Warehouse) -> tuple[str, str | None]:
    """The results schema as the database spells it, and its revision if it has one."""
    catalog = Catalog(session)
    schema = next(iter(catalog.spellings(warehouse.results_schema)), warehouse.results_schema)
    tables = catalog.find(VERSION_TABLE, schema)
    if not tables:
        return schema, None
    rows = session.fetch(Query("results/rows.sql", {"table": tables[0].name, "where": {}}))
    revision = next(iter(rows["version_num"].to_pylist()), None)
    if revision not in (None, *revisions()):
        raise InputError(
            f"The results schema {schema} has revision {revision}, from a newer omopfeat than "
            "this one. Upgrade omopfeat, or choose another --results-schema."
        )
    return schema, revision


def migrate(warehouse: Warehouse) -> tuple[str | None, str]:
    """Apply the migrations that are due, all or none. Returns the revisions before and after."""
    with warehouse.results.writing() as session:
        schema, before = inspect(session, warehouse)
    if before != revisions()[-1]:
        with step("Migrating the results schema"):
            _run_alembic(warehouse, schema)
    return before, revisions()[-1]


def _run_alembic(warehouse: Warehouse, schema: str) -> None:
    from alembic import command
    from alembic.config import Config

    with warehouse.results.migrating(schema) as connection:
        config = Config(attributes={"connection": connection, "version_table": VERSION_TABLE})
        folder = str(resources.folder("migrations"))
        config.set_main_option("script_location", folder.replace("%", "%%"))
        command.upgrade(config, "head")
