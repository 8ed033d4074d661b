"""Which tables a cohort is published to."""

from omopfeat.cdm.catalog import Catalog, Table
from omopfeat.errors import InputError
from omopfeat.results.cohort_table import IN_SPARK, OPTION, CohortTable, SparkCohortTable
from omopfeat.results.store import Store
from omopfeat.warehouse import Query, Session, Warehouse

OWN = "omopfeat_cohort"


class Destinations:
    """Where the cohorts of one warehouse can go. `spark` is a session if the CDM is there."""

    def __init__(self, store: Store, warehouse: Warehouse, spark: Session | None) -> None:
        self._store, self._warehouse, self._spark = store, warehouse, spark
        self._catalog = Catalog(store.session)

    def own(self, cohort_id: int) -> list[CohortTable]:
        """The results schema's own table, once it exists."""
        found = self._catalog.find(OWN, self._store.schema)
        return [CohortTable(self._store, table, cohort_id) for table in found]

    def shared(
        self, cohort_id: int, asked: str | None, before: str | None, create: bool
    ) -> CohortTable | None:
        """The table that is `asked` for, or else that which the cohort went to `before`.

        On Spark the default is a table of omopfeat's own there, which `create` makes.
        """
        old = self._recorded(before, cohort_id) if before else None
        table = old
        own = f"{self._warehouse.results_schema}.{OWN}".lower()
        if self._spark and (asked or before or own).lower().removeprefix(IN_SPARK) == own:
            table = self._own_in_spark(self._spark, cohort_id, create)
        elif asked:
            catalog = Catalog(self._spark) if self._spark else self._catalog
            table = self._open(catalog.named(asked, OPTION), cohort_id, self._spark)
        elif before and not old:
            raise InputError(
                f"Cohort {cohort_id} is also published to {before}, which is gone or hidden from "
                f"this role and --db. Restore it, or publish once with {OPTION} "
                f"{self._store.schema}.{OWN} to go on without it."
            )
        if old and str(old) != str(table) and len(old.rows()):
            raise InputError(
                f"Cohort {cohort_id} is published to {before}, where it would go stale. Delete its "
                f"rows there before changing {OPTION}, or choose another --cohort-id."
            )
        if table is None or isinstance(table, SparkCohortTable):
            return table
        if table.table in self._catalog.find(OWN, self._store.schema):
            return None
        if table.table.table.startswith("omopfeat_"):
            raise InputError(f"{OPTION}: {table} is one of omopfeat's own. Name a shared table.")
        return table

    def _recorded(self, name: str, cohort_id: int) -> CohortTable | None:
        """The table that a publication names, if it is still there."""
        spark = self._spark if name.startswith(IN_SPARK) else None
        catalog = Catalog(spark) if spark else self._catalog
        schema, _, table = (name.removeprefix(IN_SPARK) if spark else name).rpartition(".")
        found = catalog.find(table, schema)
        return self._open(found[0], cohort_id, spark) if found else None

    def _own_in_spark(self, spark: Session, cohort_id: int, create: bool) -> CohortTable | None:
        def find() -> list[Table]:
            catalog = Catalog(spark)
            return [t for each in catalog.spellings(schema) for t in catalog.find(OWN, each)]

        schema = self._warehouse.results_schema
        if not (found := find()) and create:
            if not Catalog(spark).spellings(schema):
                spark.execute(Query("load/create_schema.sql", {"name": spark.name(schema)}))
            spark.execute(Query("publish/spark_create.sql", {"name": spark.name(schema, OWN)}))
            found = find()
        return self._open(found[0], cohort_id, spark) if found else None

    def _open(self, table: Table, cohort_id: int, spark: Session | None) -> CohortTable:
        if spark:
            return SparkCohortTable(self._store, table, cohort_id, spark, self._warehouse)
        return CohortTable(self._store, table, cohort_id)
