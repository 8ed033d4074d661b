"""Run one case at a time: start its server, load its data, and time it in a process of its own."""

import itertools
import shlex
import tempfile
from contextlib import ExitStack
from pathlib import Path
from string import Template

import omopfeat
from benchmarks import measure
from benchmarks.cases import CASES, RUN, Case
from benchmarks.studies import STUDIES
from tests import servers

ENGINES = ("duckdb", "postgres", "spark")


class Runner(ExitStack):
    """Holds one engine's server, and what earlier cases left that later ones need."""

    def __init__(self, engine, cache, limit):
        super().__init__()
        self.engine, self.cache, self.limit = engine, cache, limit
        self.scratch = Path(self.enter_context(tempfile.TemporaryDirectory()))
        self.numbers, self.loaded, self.trained = itertools.count(), {}, set()
        if engine == "postgres":
            server = servers.postgres_server(shared_buffers="2GB", max_wal_size="8GB")
            self.url = f"{self.enter_context(server)}/postgres"
        elif engine == "spark":
            self.url = self.enter_context(servers.spark_server())

    def time(self, case, data, way):
        """A case's figures, or its error."""
        if data is None:
            return self._time(case, way, {}, {})
        values = {"scenario": data.scenario, "persons": data.persons}
        if "{files}" in case.cli:
            return self._load(data, way)
        if case.cli.startswith("synth"):
            return self._time(case, way, self._new_place(), values)

        if self.engine == "duckdb":
            self.loaded[data] = {"db": data.database(self.cache), "cdm_schema": "cdm"}
        elif data not in self.loaded and "error" in (figures := self._load(data, "api")):
            return figures
        # Each way has its own results, since a second `score` or `annotate` finds the first's.
        results = f"results_{data.name}_{way}"
        place = self.loaded[data] | {"results_schema": results}
        if self.engine != "postgres":
            place["results_db"] = self.scratch / f"{results}.duckdb"
        if "{run}" in case.cli and results not in self.trained:
            figures = self.time(Case(*RUN, case.study), data, way)
            if "error" in figures:
                return figures
        figures = self._time(case, way, place, values)
        if case.cli == RUN[0] and "error" not in figures:
            self.trained.add(results)
        return figures

    def _new_place(self):
        name = f"cdm{next(self.numbers)}"
        if self.engine == "duckdb":
            return {"db": self.scratch / f"{name}.duckdb"}
        return {"db": self.url, "cdm_schema": name}

    def _load(self, data, way):
        place = self._new_place()
        figures = self._time(CASES["load"], way, place, {"files": data.files(self.cache)})
        if "error" not in figures:
            self.loaded.setdefault(data, place)
        if self.engine == "postgres":
            measure.apart(_vacuum, self.url)
        return figures

    def _time(self, case, way, place, values):
        with tempfile.TemporaryDirectory(dir=self.scratch) as folder:
            values = values | {"out": Path(folder)}
            for name, study in {"study": case.study, "population": "plain"}.items():
                values[name] = Path(folder, f"{name}.toml")
                text = Template(STUDIES[study]).substitute(cdm=place.get("cdm_schema"))
                values[name].write_text(text)
            if way == "api":
                return measure.call(_evaluate, (case.api, place, values), self.limit)
            words = [word.format(run=1, **values) for word in shlex.split(case.cli)]
            words += [f"--{name.replace('_', '-')}={value}" for name, value in place.items()]
            return measure.command(words, self.limit)


def _evaluate(expression, place, values):
    names = {name: getattr(omopfeat, name) for name in omopfeat.__all__} | values
    study = omopfeat.Study.from_file(values["study"])
    eval(expression, names | {"study": study, "db": omopfeat.connect(**place), "run_id": 1})


def _vacuum(url):
    """Otherwise the first case to read a new table also pays for marking its rows as visible."""
    import psycopg

    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute("VACUUM")
