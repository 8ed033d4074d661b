"""Generated CDMs, kept as DuckDB files. Each has its entries and labels in `cdm.cohort`."""

import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path
from string import Template

import omopfeat
from benchmarks.measure import apart

SHAPES = Path(__file__).with_name("shapes")


@dataclass(frozen=True)
class Data:
    """A scenario, and a file in shapes/ that changes it. `$n` in that file stands for `n`."""

    scenario: str
    persons: int
    shape: str = ""
    n: int = 0

    @property
    def name(self):
        parts = (self.scenario, self.persons, Path(self.shape).stem, self.n)
        return "_".join(str(part) for part in parts if part)

    def database(self, folder):
        return _cached(folder / f"{self.name}.duckdb", _generate, self)

    def files(self, folder):
        """The same tables as a folder of CSV files."""
        return _cached(folder / self.name, _export, self.database(folder))


def _cached(path, make, source):
    if not path.exists():
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            apart(make, source, Path(scratch) / path.name)
            shutil.move(Path(scratch) / path.name, path)
    return path


def _open(path, **options):
    import duckdb

    return duckdb.connect(path, **options).execute("SET enable_progress_bar = false")


def _generate(data, path):
    scenario, script = data.scenario, ""
    if data.shape:
        script = Template((SHAPES / data.shape).read_text()).substitute(n=data.n)
    if data.shape.endswith(".toml"):
        scenario = path.with_name(data.shape)
        scenario.write_text(script)
    omopfeat.synth(scenario, omopfeat.connect(path), persons=data.persons)
    with _open(path) as db:
        db.execute("""
            CREATE OR REPLACE TABLE cdm.cohort AS
            SELECT 1 AS cohort_definition_id, person_id AS subject_id, day AS cohort_start_date,
                day AS cohort_end_date, label
            FROM study.registry AS r (person_id, day, label)""")
        if data.shape.endswith(".sql"):
            db.execute(script)


def _export(database, folder):
    folder.mkdir()
    with _open(database, read_only=True) as db:
        filled = "SELECT table_name FROM duckdb_tables WHERE schema_name = 'cdm' AND estimated_size"
        for (table,) in db.sql(filled).fetchall():
            db.table(f"cdm.{table}").write_csv(str(folder / f"{table}.csv"))
