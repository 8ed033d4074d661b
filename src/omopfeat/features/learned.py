"""What sources of features learn from the training people, on its way to scoring."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from omopfeat.cdm.concepts import FIRST_LOCAL_CONCEPT
from omopfeat.errors import InputError

Needed = Callable[[pd.DataFrame, pd.DataFrame], pd.DataFrame | None]
"""From a table and a model's columns to the rows of the table that the model needs, if any."""


@dataclass(eq=False)
class Learned:
    """Named tables. In a run each is fitted when it is first asked for; in scoring they all come
    from the model file. A source asks in the same way both times."""

    training: pd.DataFrame | None = None
    """The entries to learn from, with `label` if they have one. None in scoring."""
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    fewest_people: int = 1
    """How many people must stand behind a lab range. That of fewer would give their values away."""
    _needed: dict[str, Needed] = field(default_factory=dict)

    @property
    def people(self) -> NDArray[np.int64]:
        """The people to learn from."""
        return np.unique(np.asarray([] if self.training is None else self.training["person_id"]))

    def table(
        self,
        name: str,
        types: Mapping[str, object],
        fit: Callable[[], pd.DataFrame],
        needed: Needed = lambda table, columns: table,
    ) -> pd.DataFrame:
        """The table `name`, whose columns have `types`: text, numbers or booleans.

        At another site, local ids in a column `concept_id` are exchanged for that site's.
        """
        if name not in self.tables and self.training is not None:
            self.tables[name], self._needed[name] = fit(), needed
        try:
            return self.tables[name][list(types)].astype(dict(types))
        except (LookupError, ValueError, TypeError):
            raise InputError(
                f"The model file's table {name!r} is missing or damaged. Get a fresh copy."
            ) from None

    def for_model(self, columns: pd.DataFrame) -> dict[str, pd.DataFrame]:
        """What goes into the file of a model with these features."""
        kept = {name: self._needed[name](table, columns) for name, table in self.tables.items()}
        return {name: table for name, table in kept.items() if table is not None}


def local_ids(tables: Mapping[str, pd.DataFrame]) -> set[int]:
    """The local concepts in the tables. Anything but an id there is a ValueError or TypeError."""
    columns = (table["concept_id"] for table in tables.values() if "concept_id" in table)
    ids = {i for column in columns for i in column.astype("int64").tolist()}
    return {i for i in ids if not 0 <= i < FIRST_LOCAL_CONCEPT}


def exchanged(table: pd.DataFrame, ids: Mapping[int, int | None]) -> pd.DataFrame:
    """The table with another database's local ids, less the rows of concepts that it lacks."""
    if "concept_id" not in table:
        return table
    new = pd.array([ids.get(i, i) for i in table["concept_id"].tolist()], "Int64")
    return table.assign(concept_id=new).dropna(subset="concept_id")
