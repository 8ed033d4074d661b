"""A scenario's figures, worked out from its rows without the product's SQL."""

from collections import defaultdict

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from omopfeat.synthetic.files import find_scenario, read_scenario
from omopfeat.synthetic.simulation import EVENT_TABLES, Simulation

WINDOWS = {"all": np.inf, "36m": 1095, "24m": 730, "12m": 365, "6m": 183}
FLAGS = {45876384: 1, 45881666: 2, 45884153: 3}


def simulate(scenario, persons=None, seed=1):
    settings = read_scenario(find_scenario(scenario))
    simulation = Simulation(settings, "test", persons or settings.population.persons, seed)
    parts = defaultdict(list)
    for rows in (simulation.reference_tables(), *map(simulation.batch, simulation.batches)):
        for table, content in rows:
            parts[table].append(content)
    return {
        table: pa.concat_tables(content).to_pandas(date_as_object=False)
        for table, content in parts.items()
    }


def events(tables):
    """The five default domains in one frame, with days from the index date and lab levels."""
    frames = []
    index = tables["registry"].set_index("person_id").index_date
    for domain, (table, date) in EVENT_TABLES.items():
        rows = tables[table]
        level = 0
        if domain == "measurement":
            value = rows.value_as_number
            ranged = [value > rows.range_high, value < rows.range_low, rows.range_low.notna()]
            level = rows.value_as_concept_id.map(FLAGS).fillna(
                pd.Series(np.select(ranged, [1, 2, 3]))
            )
        frame = {
            "person": rows.person_id,
            "day": (rows[date] - rows.person_id.map(index)).dt.days,
            "concept": rows[f"{domain}_concept_id"],
            "code": rows[f"{domain}_source_value"],
            "level": level,
            "domain": domain,
        }
        if domain != "device":
            frames.append(pd.DataFrame(frame))
    return pd.concat(frames, ignore_index=True)


def icd_query(tables, records, days):
    """Whom the prostate paper's query flags, as a mask over the registry."""
    concept = tables["concept"]
    metastatic = concept.concept_id[concept.concept_name.str.contains("metastatic", case=False)]
    code = records.code
    found = code.str.match(r"19[678]|C7[789]") & ~code.isin(["196.2", "196.5", "196.6", "198.82"])
    found |= (code == "199.1") & records.concept.isin(metastatic)
    flagged = records.person[found & (records.day.abs() <= days)]
    return tables["registry"].person_id.isin(flagged).to_numpy()


def counts(records, persons, days):
    """Distinct days by person and feature, after the 1% filter."""
    rows = records[(records.day.abs() <= days) & (records.concept != 0)]
    rows = rows.drop_duplicates(["person", "day", "concept", "level"])
    column = rows.groupby(["concept", "level"]).ngroup()
    shape = (persons, column.max() + 1)
    matrix = sparse.csr_matrix((np.ones(len(rows)), (rows.person - 1, column)), shape)
    return matrix[:, matrix.getnnz(axis=0) >= 0.01 * persons]
