"""Imports the whole API. Calls are timed in forks of a process that has done so."""

import omopfeat
import omopfeat.warehouse.duckdb
import omopfeat.warehouse.postgres

for name in omopfeat.__all__:
    getattr(omopfeat, name)
