"""Draw the values of measurements, and report them as laboratories do."""

import numpy as np
import pyarrow as pa

from omopfeat.cdm.concepts import LEVELS
from omopfeat.synthetic.people import Array, People
from omopfeat.synthetic.scenario import Recording
from omopfeat.synthetic.vocabulary import Vocabulary

LOW, NORMAL, HIGH = (LEVELS[level][0] for level in ("low", "normal", "high"))
SET_POINTS = 65_521  # a prime, so that no two tests share their people's set points


class Labs:
    """The settings of every test, by the position of its concept. Others have NaN."""

    def __init__(self, vocabulary: Vocabulary, recording: Recording) -> None:
        self._recording = recording
        concepts = list(vocabulary.concepts.values())
        self._labs = {position: c.lab for position, c in enumerate(concepts) if c.lab}
        self._settings = np.full((4, len(concepts)), np.nan)
        self._unit_ids = np.zeros(len(concepts), np.int64)
        for position, lab in self._labs.items():
            self._settings[:, position] = (lab.median, lab.spread, *(lab.range or (np.nan,) * 2))
            self._unit_ids[position] = vocabulary.id(lab.unit, "UCUM")
        self._units = pa.array([c.lab and c.lab.unit for c in concepts], pa.string())

    def columns(
        self, people: People, person: Array, day: Array, concept: Array, rng: np.random.Generator
    ) -> dict[str, pa.Array]:
        """The result columns of measurement rows."""
        median, spread, low, high = (setting[concept] for setting in self._settings)
        set_point = rng.standard_normal(SET_POINTS)[(concept * 10_007 + person) % SET_POINTS]
        deviation = (set_point + rng.standard_normal(len(person))) / np.sqrt(2)
        value = median * np.exp(spread * deviation)
        for position, lab in self._labs.items():
            for effect in lab.effects:
                rows = np.flatnonzero(concept == position)
                first, last = (ends[person[rows]] for ends in people.during(effect))
                rows = rows[(first <= day[rows]) & (day[rows] <= last)]
                value[rows] *= people.by_group(effect.times, 1)[person[rows]]
        value = value.round(2)

        habit = np.where(np.isnan(low), np.nan, rng.random(len(person)))
        ranged = habit < self._recording.lab_ranges
        flagged = habit >= 1 - self._recording.lab_flags
        flag = np.select([value < low, value > high], [LOW, HIGH], NORMAL)
        return {
            "value_as_number": pa.array(value, mask=np.isnan(value)),
            "value_as_concept_id": pa.array(flag, mask=~flagged),
            "unit_concept_id": pa.array(self._unit_ids[concept], mask=np.isnan(value)),
            "unit_source_value": self._units.take(concept),
            "range_low": pa.array(low, mask=~ranged),
            "range_high": pa.array(high, mask=~ranged),
        }
